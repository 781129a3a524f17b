package paths

// Root is the folder that a host's paths lie under. A test gives a folder of its own.
type Root string

// HostRoot is that of the real host.
const HostRoot Root = ""

// Join places one of this package's paths under the root.
func (r Root) Join(path string) string { return string(r) + path }
