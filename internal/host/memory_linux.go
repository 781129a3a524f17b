package host

import (
	"fmt"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"sbx/internal/config"
	"sbx/internal/paths"
)

func totalMemory() (uint64, error) {
	var info unix.Sysinfo_t
	err := unix.Sysinfo(&info)
	return info.Totalram * uint64(info.Unit), err
}

// AvailableMemory is the kernel's estimate of how much memory can be allocated without swapping.
var AvailableMemory = NewFact(func(*View) (config.Size, error) { return readAvailableMemory(paths.Processes) })

func readAvailableMemory(procDir string) (config.Size, error) {
	proc, err := procfs.NewFS(procDir)
	if err != nil {
		return 0, err
	}
	info, err := proc.Meminfo()
	if err != nil {
		return 0, err
	}
	if info.MemAvailableBytes == nil {
		return 0, fmt.Errorf("%s/meminfo has no MemAvailable", procDir)
	}
	return config.Size(*info.MemAvailableBytes), nil
}
