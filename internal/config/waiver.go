package config

import (
	"time"

	"sbx/internal/result"
)

// Waiver accepts one finding of one control until a date.
type Waiver struct {
	Control string `json:"control"`
	Reason  string `json:"reason"`
	Expires string `json:"expires"` // the last day on which it holds, as 2027-06-30, in UTC
}

// LatestExpiry is the last date that a waiver of this control may name today.
func (w Waiver) LatestExpiry(now time.Time) string {
	if result.ProbesBoundary(w.Control) {
		return now.UTC().AddDate(0, 0, 30).Format(time.DateOnly)
	}
	return now.UTC().AddDate(1, 0, 0).Format(time.DateOnly)
}

// TooLongAt reports whether the waiver reaches further ahead than one may.
func (w Waiver) TooLongAt(now time.Time) bool { return w.Expires > w.LatestExpiry(now) }

// HoldsAt reports whether the waiver is in force. One whose date cannot be read is not, and nor is a stored one that is too long.
func (w Waiver) HoldsAt(now time.Time) bool {
	lastDay, err := time.Parse(time.DateOnly, w.Expires)
	return err == nil && now.Before(lastDay.AddDate(0, 0, 1)) && !w.TooLongAt(now)
}

// Waiver finds the waiver that is in force for a control at the given time.
func (c Config) Waiver(control string, now time.Time) (Waiver, bool) {
	return find(c.Waivers, func(w Waiver) bool { return w.Control == control && w.HoldsAt(now) })
}
