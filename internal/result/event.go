package result

import "time"

// Event is one line of a run's timeline, timed by the host.
type Event struct {
	Time time.Time `json:"time"`
	Kind string    `json:"kind"`
	Text string    `json:"text"`
}
