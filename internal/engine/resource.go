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
	// Taking a network away needs a Docker that is up, and one whose pool is lost is so only once it has its old store again.
	teardownOrder = []Stage{Proxies, Daemons, Network, Base, Packages}
)

// Resource is one thing on the host that sbx manages.
type Resource struct {
	ID    string
	Stage Stage
	// Plan returns nil if nothing differs. It reads only through the view, and changes nothing.
	// An apply calls it again, with a new view, just before the change: so it has to foresee a change
	// that an earlier resource will make necessary, but need not know its details.
	Plan func(*host.View) (*Change, error)
	// Teardown is Plan for taking the thing away. Either may be nil.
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
	Undo     []Undo   // synced before Apply
	Undone   []Undo   // what Apply puts back for good, and so leaves the record after it
	Trial    *Trial   // taken back if the restarts do not bear it out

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
	// Stays marks one that is not sbx's own. A teardown makes no other restart, even one that is owed.
	Stays bool
	// Costs, if set, says what a restart costs besides itself. It is asked even if the unit is down.
	Costs func(*host.View) ([]result.Cost, error)
}
