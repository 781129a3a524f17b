package vmm

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"sbx/devmapper"
	"sbx/internal/host"
)

func (m process) diskProblems() ([]string, error) {
	descriptors, err := os.ReadDir(m.proc + "/fd")
	if err != nil {
		return nil, err
	}
	var disks []string
	for _, descriptor := range descriptors {
		var stat unix.Stat_t
		if err := unix.Stat(filepath.Join(m.proc, "fd", descriptor.Name()), &stat); err != nil && !host.IsProcessGone(err) {
			return nil, fmt.Errorf("the VMM's descriptor %s: %w", descriptor.Name(), err)
		}
		if number := fmt.Sprintf("%d:%d", unix.Major(stat.Rdev), unix.Minor(stat.Rdev)); stat.Mode&unix.S_IFMT == unix.S_IFBLK && !slices.Contains(disks, number) {
			disks = append(disks, number)
		}
	}
	return m.problemsOfDisks(disks)
}

// problemsOfDisks judges block devices by number. A VMM that is being shut down has none.
func (m process) problemsOfDisks(disks []string) (problems []string, err error) {
	if len(disks) > 1 {
		problems = append(problems, "the VMM holds the block devices "+strings.Join(disks, ", "))
	}
	for _, number := range disks {
		device := filepath.Join(m.sysfs, "dev/block", number)
		target, err := os.Readlink(device)
		if err != nil {
			return nil, err
		}
		name, err := readValue(device + "/dm/name")
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if !devmapper.IsGuestDisk(name) {
			problems = append(problems, "the VMM holds "+filepath.Base(target)+", which is no disk from the pool")
		}
		// A driver lists a device here while any namespace has it mounted. An exclusive open would tell
		// as much, but two audits at once would each take the other for a mount.
		if drivers, _ := filepath.Glob(filepath.Join(m.sysfs, "fs", "*", filepath.Base(target))); len(drivers) > 0 {
			problems = append(problems, "the host has the guest's disk "+name+" mounted")
		}
	}
	return problems, nil
}
