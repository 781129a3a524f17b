package vmm

import (
	"path/filepath"
	"strings"

	"sbx/internal/host"
)

// VsockListeners lists the sockets to which Firecracker would pass a guest's connections: that of port N is its own socket's name and _N.
func VsockListeners(v *host.View, container string) (listeners []string, err error) {
	root := filepath.Join(jail(container), "root")
	names, err := host.Folders.Get(v, root)
	for _, name := range names {
		if strings.HasPrefix(name, "kata.hvsock_") {
			listeners = append(listeners, filepath.Join(root, name))
		}
	}
	return listeners, err
}
