package host

import (
	"fmt"
	"strings"

	"golang.org/x/sys/unix"

	"sbx/internal/config"
)

func totalMemory() (uint64, error) {
	var info unix.Sysinfo_t
	err := unix.Sysinfo(&info)
	return info.Totalram * uint64(info.Unit), err
}

// AvailableMemory is the kernel's estimate of what can be had without swapping.
var AvailableMemory = NewFact(func(v *View) (config.Size, error) {
	file, err := Files.Get(v, "/proc/meminfo")
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(file.Text(), "MemAvailable:")
	var kib config.Size
	_, err = fmt.Sscan(rest, &kib)
	return kib * config.KiB, err
})
