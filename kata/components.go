package kata

import (
	"path/filepath"

	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
)

// Components describes the release that is installed, whichever one the config pins. What cannot be read is left empty.
func Components(v *host.View, pin config.Kata) []result.Component {
	path := func(name string) string { return filepath.Join(paths.Kata, name) }
	m, _, _ := manifestFormat.Read(v, path(manifestFile))
	version, _ := host.Files.Get(v, path(versionFile))
	vmm := ""
	if m.Archive == pin.SHA256 {
		vmm = release{pin}.oldestFirecracker() + " or later"
	}
	components := []result.Component{{Name: "Kata", Version: version.Text(), SHA256: m.Archive}}
	for _, part := range []struct{ name, version, file string }{
		{"Kata shim", version.Text(), shimFile},
		{"Firecracker", vmm, vmmFile},
		{"jailer", vmm, jailerFile},
		{"guest kernel", m.kernelVersion(), GuestKernel},
		{"guest image", m.Members[GuestImage].Link, GuestImage},
	} {
		digest, _ := host.Digests.Get(v, path(part.file))
		components = append(components, result.Component{Name: part.name, Version: part.version, SHA256: digest})
	}
	return components
}
