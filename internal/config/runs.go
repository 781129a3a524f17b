package config

import "time"

const defaultKeep = 30 * day

// Runs says what becomes of the records of runs that have ended.
type Runs struct {
	Keep time.Duration `json:"keep,omitzero"`
}
