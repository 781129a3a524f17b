package config

import "cmp"

const defaultKeep = Duration(30 * day)

// Runs says how much of a run is kept, and for how long.
type Runs struct {
	Keep   Duration `json:"keep,omitzero"`
	MaxOut Size     `json:"max_out,omitzero"`
}

// OutLimit is the most that is kept of a guest's /out. Resolve leaves it unset, since stored configs lack it.
func (r Runs) OutLimit() Size { return cmp.Or(r.MaxOut, GiB) }
