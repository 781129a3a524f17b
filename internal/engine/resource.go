//go:build linux

// Package engine plans and applies changes. It knows no domain: it is handed
// resources, each of which can say how the host differs from what it should be.
package engine

import (
	"context"
	"io"

	"sbx/internal/host"
	"sbx/internal/result"
)

// Stage orders resources. Each stage ends with its restarts.
type Stage int

// The stages, in order.
const (
	Packages Stage = iota
	Base
	Daemons
	Network
	Proxies
)

var (
	buildOrder = []Stage{Packages, Base, Daemons, Network, Proxies}
	// Daemons come before Network. Removing a network needs a running Docker, and a Docker whose pool is lost starts only on its old store.
	teardownOrder = []Stage{Proxies, Daemons, Network, Base, Packages}
)

// Resource is one thing on the host that sbx manages.
type Resource struct {
	ID    string
	Stage Stage
	// Plan returns the change that the resource needs, or nil if nothing differs. It reads only through the view, and changes nothing.
	// An apply calls it again, with a new view, just before the change. So it has to foresee a change that an
	// earlier resource will make necessary, but it need not know the details.
	Plan func(*host.View) (*Change, error)
	// Teardown plans the removal of the resource. Either function may be nil.
	Teardown func(*host.View) (*Change, error)
}

// Later stands for a value that depends on an earlier change.
const Later = "(known during apply)"

// Change is what a resource would do.
type Change struct {
	Action   result.Action
	Fields   []result.Field
	Diff     string
	Costs    []result.Cost
	Restarts []string // services to restart, or to start, at the end of their stage
	Reload   bool     // systemd has to read its unit files again
	Undo     []Undo   // how things stood before; written to the undo record before Apply
	Undone   []Undo   // what Apply restores; removed from the undo record afterwards
	Trial    *Trial   // an edit that is rolled back if the restarts fail

	// Prepare, if set, does the part that can fail on bad input, such as a download. It runs before
	// anything on the host changes, and leaves only what discard removes.
	Prepare func(ctx context.Context, progress io.Writer) (discard func(), err error)
	// Apply may be nil, where the restarts are all that is needed.
	Apply func(ctx context.Context) error
}

// Differs adds a field to the change, if its sides are not equal.
func (c *Change) Differs(name, old, want string) bool {
	if old != want {
		c.Fields = append(c.Fields, result.Field{Name: name, Old: old, New: want})
	}
	return old != want
}

// OrNil returns the change only if some field differs.
func (c *Change) OrNil() *Change {
	if len(c.Fields) == 0 {
		return nil
	}
	return c
}

// Service is a systemd unit that changes may ask to have restarted.
// Those of one stage are restarted in the order given.
type Service struct {
	Unit  string
	Stage Stage
	// External marks a service that sbx does not own. A teardown restarts only these, and skips pending restarts of the others.
	External bool
	// Costs, if set, returns the further costs of a restart. It is called even if the unit is down.
	Costs func(*host.View) ([]result.Cost, error)
}
