// Package modules holds the general resources that domains are built from,
// and the shape in which a domain offers its resources and controls.
package modules

import (
	"sbx/internal/control"
	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/result"
)

// Domain is what one part of the sandbox needs on the host, and how it is judged.
type Domain struct {
	Tools     []Tool
	Programs  []Locator // the other programs that it runs, which come with a tool or a resource
	Edits     []Edit
	Resources []engine.Resource
	Services  []engine.Service
	Controls  []control.Control
	Risks     []result.Risk // what remains once every control passes
}

// Locator gives the paths of installed files.
type Locator func(*host.View) ([]string, error)

// OnPath locates a system program, if it is installed.
func OnPath(program string) Locator {
	return func(v *host.View) ([]string, error) {
		path, err := host.Programs.Get(v, program)
		if path == "" {
			return nil, err
		}
		return []string{path}, err
	}
}
