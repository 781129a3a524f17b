package record

import (
	"context"
	"os"
	"time"

	"sbx/internal/host"
)

// Await waits until the run has ended. It looks whenever the record changes, and at least once in each interval.
// It calls each, if set, at every look, the last included.
func (r Run) Await(ctx context.Context, interval time.Duration, each func() error) (Result, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for record := host.WatchFolder(ctx, r.Dir); ; {
		result, ended, err := r.Result()
		if err == nil && each != nil {
			err = each()
		}
		if err == nil && !ended {
			if _, err = os.Stat(r.Dir); err == nil {
				err = record.Wait(ctx, interval)
			}
		}
		if err != nil || ended {
			return result, err
		}
	}
}

const (
	// PollInterval is how often a run is looked at by whoever follows more of it than its record.
	PollInterval = 200 * time.Millisecond
	// QuietInterval is the same for one who is woken by each change, and so only makes sure.
	QuietInterval = time.Second
)
