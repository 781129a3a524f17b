package host

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"

	"github.com/prometheus/procfs"
)

// Listeners lists the TCP addresses on which a process listens, in its own network namespace.
// A process that has ended has none. Any other failure to read /proc is an error.
var Listeners = NewKeyed(func(_ *View, pid int) ([]netip.AddrPort, error) { return readListeners(ProcessPath(pid, "")) })

// readListeners reads the listeners of the process whose folder under /proc is dir.
func readListeners(dir string) ([]netip.AddrPort, error) {
	const stateListen = 0x0A
	open, err := descriptorTargets(dir)
	if err != nil {
		return nil, err
	}
	// Rooted at the process's folder, procfs reads the tables of that process's namespace.
	proc, err := procfs.NewFS(dir)
	if IsProcessGone(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var addresses []netip.AddrPort
	for _, readTable := range []func() (procfs.NetTCP, error){proc.NetTCP, proc.NetTCP6} { //nolint:staticcheck // netlink would show this process's own network namespace
		sockets, err := readTable()
		// A table is missing if the process has ended, or if the kernel has no IPv6.
		if err != nil && !IsProcessGone(err) {
			return nil, err
		}
		for _, socket := range sockets {
			if socket.St == stateListen && open[fmt.Sprintf("socket:[%d]", socket.Inode)] {
				address, _ := netip.AddrFromSlice(socket.LocalAddr) // procfs gives 4 or 16 bytes
				addresses = append(addresses, netip.AddrPortFrom(address.Unmap(), uint16(socket.LocalPort)))
			}
		}
	}
	return addresses, nil
}

// descriptorTargets returns the set of what a process has open. A link that cannot be read is an error.
// procfs's FileDescriptorTargets skips such a link, which would hide a listener.
func descriptorTargets(dir string) (map[string]bool, error) {
	descriptors, err := os.ReadDir(filepath.Join(dir, "fd"))
	if err != nil && !IsProcessGone(err) {
		return nil, err
	}
	targets := map[string]bool{}
	for _, descriptor := range descriptors {
		target, err := os.Readlink(filepath.Join(dir, "fd", descriptor.Name()))
		if err != nil && !IsProcessGone(err) {
			return nil, err
		}
		targets[target] = true
	}
	return targets, nil
}
