package config

import "cmp"

const defaultKeep = Duration(30 * day)

// Runs says how much of a run is kept, and for how long.
type Runs struct {
	Keep   Duration `json:"keep,omitzero"`
	MaxOut Size     `json:"max_out,omitzero"`
}

// OutLimit returns the most that is kept of a guest's /out. The default is applied here and not by Resolve, because
// stored configs may lack the field.
func (r Runs) OutLimit() Size { return cmp.Or(r.MaxOut, GiB) }
