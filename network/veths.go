package network

import (
	"path/filepath"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"sbx/internal/control"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
)

// checkVeths fails if a live veth on the bridge leads anywhere but to a container, the gate or the canary.
// network.bridge checks ports of other kinds, and network.strangers the containers themselves.
//
// Docker brings a port's far end up only inside a container's namespace, and takes it down before it removes that namespace.
// So a port that has a carrier both before and after the namespaces are searched is not one that Docker is moving.
func checkVeths(v *host.View) (result.Finding, error) {
	links, err := HostLinks.Get(v)
	bridge := links.Named(paths.Bridge).Index
	var foreign []string
	for _, port := range links {
		if port.Kind != "veth" || port.Master == 0 || port.Master != bridge || !port.Carrier || port.Name == paths.GateName || port.Name == canaryName {
			continue
		}
		known, err := containerPorts.Get(v)
		if err != nil {
			return result.Finding{}, err
		}
		if slices.Contains(known, port.Index) {
			continue
		}
		live, err := carrierNow.Get(v, port.Index)
		if err != nil {
			return result.Finding{}, err
		}
		if live {
			foreign = append(foreign, port.Name)
		}
	}
	return control.FailedIfAny(foreign, "none other"), err
}

// containerPorts gives the index on the host of each veth that leads into one of Docker's namespaces.
var containerPorts = host.NewFact(func(*host.View) ([]int, error) {
	// Match any folder named netns, because Docker's can be moved. Leave out those that ip netns made, and "default", which is the host's own.
	namespaces, err := host.Mounts(func(point string) bool {
		dir, name := filepath.Split(point)
		return filepath.Base(dir) == "netns" && dir != paths.Namespaces+"/" && name != "default"
	})
	var indexes []int
	for _, namespace := range namespaces {
		// A namespace that cannot be entered, as when it has just been removed, contributes no port. Its ports then count as foreign.
		_ = host.InNamespace(namespace.Mountpoint, func() error {
			links, err := retryDump(netlink.LinkList)
			for _, link := range links {
				if link.Type() == "veth" && link.Attrs().NetNsID >= 0 {
					indexes = append(indexes, link.Attrs().ParentIndex)
				}
			}
			return err
		})
	}
	return indexes, err
})

// carrierNow reads again whether an interface has a carrier. One that is gone has none.
var carrierNow = host.NewKeyed(func(_ *host.View, index int) (bool, error) {
	link, err := netlink.LinkByIndex(index)
	if isAbsent(err) {
		return false, nil
	}
	return err == nil && hasCarrier(link), err
})

func hasCarrier(link netlink.Link) bool { return link.Attrs().RawFlags&unix.IFF_LOWER_UP != 0 }
