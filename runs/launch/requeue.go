package launch

import (
	"context"
	"time"

	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/runs/record"
)

// maxStarts keeps a run whose launch is itself what brings Docker or the host down from doing so for ever.
const maxStarts = 3

// mayRequeue reports whether the run's launch was cut off from outside: no work began, and nobody gave a reason to end it.
func (r Unit) mayRequeue() bool {
	if r.State() != record.Starting {
		return false
	}
	spec, err := r.Spec()
	cameByQueue := !spec.Audited.IsZero()
	return err == nil && cameByQueue && spec.Starts < maxStarts
}

// daemonsRestarted reports whether Docker or containerd is down, or came up only after a time.
func daemonsRestarted(ctx context.Context, since time.Time) (restarted bool) {
	_ = host.Sleep(ctx, time.Second) // a daemon's socket closes before systemd knows that it has died
	v := host.NewView(ctx)
	defer v.Close()
	for _, name := range []string{paths.DockerUnit, paths.ContainerdUnit} {
		unit, err := host.Units.Get(v, name)
		restarted = restarted || err == nil && (!unit.Active() || unit.ActiveSince.After(since))
	}
	return restarted
}

// requeue puts a run whose guests have been removed back in its old place, unless it was stopped meanwhile.
func (r Unit) requeue() (requeued bool, err error) {
	err = r.WithLock(func() error {
		if r.State() != record.Starting {
			return nil
		}
		for _, file := range []string{record.ContainersFile, record.ReserveFile, record.EgressLog, record.CredentialLog, record.StartedFile} {
			if err := host.Remove(r.Path(file)); err != nil {
				return err
			}
		}
		requeued = true
		return host.Sync(r.Dir)
	})
	return requeued, err
}
