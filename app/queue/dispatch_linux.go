// Package queue is what the host does unattended: it starts queued runs, watches their boundary, audits for drift and prunes.
package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"sbx/app/workflow"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/runs/capacity"
	"sbx/runs/record"
)

// dispatchRetry spaces the looks that cost something: at a queue that is held up, and for runs that have lost their unit.
const dispatchRetry = 10 * time.Second

// dispatcher starts queued runs in order, and clears away lost ones. It keeps no state that a run depends on.
type dispatcher struct {
	workflow.Host
	// unlock is set while a launch is under way, which an apply has to wait for.
	unlock    func()
	nextTry   time.Time
	lastLive  int
	nextSweep time.Time
	waiting   string
	rescuing  sync.Map // run ids
}

// Dispatch works until no run is open, or until sbx is upgraded. systemd starts it again while any run is open.
func Dispatch(ctx context.Context, h workflow.Host) error {
	log.SetFlags(0) // the journal has its own clock
	d := &dispatcher{Host: h}
	defer d.sayWaiting("")
	go watchBoundary(ctx, h)
	for queue := host.WatchFolder(ctx, h.Root.Join(paths.OpenRuns)); ; {
		open, err := record.Open(h.Root)
		if err != nil || len(open) == 0 {
			return err
		}
		queued, live := record.ByState(open)
		if d.unlock != nil && !slices.ContainsFunc(live, func(r record.Run) bool { return r.State() == record.Starting }) {
			d.unlock()
			d.unlock = nil
		}
		if d.unlock == nil && !isInstalledBinary(h.Root) {
			return nil
		}
		if h.Now().After(d.nextSweep) {
			d.sweep(ctx, open)
		}
		if len(queued) > 0 && (len(live) < d.lastLive || h.Now().After(d.nextTry)) {
			d.sayWaiting(d.startQueued(ctx, queued, live))
		}
		d.lastLive = len(live)
		if queue.Wait(ctx, record.QuietInterval) != nil {
			return nil //nolint:nilerr // being stopped is no failure
		}
	}
}

func isInstalledBinary(root paths.Root) bool {
	self, err := os.Stat(paths.Self)
	installed, _ := os.Stat(root.Join(paths.Binary))
	return err == nil && os.SameFile(self, installed)
}

func (d *dispatcher) sweep(ctx context.Context, open []record.Run) {
	d.nextSweep = d.Now().Add(dispatchRetry)
	v := d.Observe(ctx)
	defer v.Close()
	for _, run := range open {
		if run.State() == record.Queued {
			continue
		}
		if supervised, err := d.UnitOf(run).Supervised(v); err != nil || supervised {
			continue
		}
		if _, already := d.rescuing.LoadOrStore(run.ID, true); !already {
			go func() {
				defer d.rescuing.Delete(run.ID)
				if err := d.UnitOf(run).Rescue(ctx); err != nil {
					log.Printf("clear away run %s: %v", run.ID, err)
				}
			}()
		}
	}
}

// startQueued starts as many runs as there is room for, and says what holds up the rest.
// A host that fails its audit leaves them queued: none is lost to a fault that can be mended.
func (d *dispatcher) startQueued(ctx context.Context, queued, live []record.Run) (waiting string) {
	err := d.lockForLaunch()
	if errors.Is(err, host.ErrLocked) {
		return "an apply is under way, or is draining the host"
	} else if err != nil {
		return err.Error()
	}
	v := d.Observe(ctx)
	defer v.Close()
	s, err := d.AppliedSetup(v)
	if err != nil {
		return err.Error()
	}
	cfg := s.Resolved
	room, err := capacity.Measure(v, cfg, live)
	if err != nil {
		return err.Error()
	}
	idle, admitted := len(live) == 0, false
	for _, next := range inOrder(queued) {
		if next.unreadable != nil {
			log.Printf("drop run %s: %v", next.ID, errors.Join(next.unreadable, d.UnitOf(next.Run).Drop(ctx, next.unreadable)))
			continue
		}
		models, err := s.AdmitModels(v, next.spec.Job)
		if err != nil { // the sandbox has changed since it was queued
			waiting = cmp.Or(waiting, err.Error())
			continue
		}
		if lack := room.Lacks(next.spec); lack != "" {
			waiting = cmp.Or(waiting, lack)
			if idle {
				continue // no run's end will make room for it, so it holds up no other
			}
			return waiting
		}
		idle = false
		if !admitted {
			if err := s.Readmit(v, next.spec.Audited); err != nil {
				return err.Error()
			}
			admitted = true
		}
		if err := d.UnitOf(next.Run).Start(ctx, cfg, d.Verifications().AcceptedVMProblems(v, cfg), models); err != nil && next.State() == record.Queued {
			return fmt.Sprintf("run %s cannot start yet: %v", next.ID, err)
		} else if err != nil {
			log.Printf("start run %s: %v", next.ID, err)
		}
		room.Reserve(next.spec)
	}
	return waiting
}

type queuedRun struct {
	record.Run
	spec       record.Spec
	unreadable error
}

// inOrder puts the oldest first.
func inOrder(queued []record.Run) (line []queuedRun) {
	for _, run := range queued {
		spec, err := run.Spec()
		line = append(line, queuedRun{run, spec, err})
	}
	slices.SortFunc(line, func(a, b queuedRun) int { return a.spec.Created.Compare(b.spec.Created) })
	return line
}

// sayWaiting tells sbx ps why the queue is not moving, and sets the time of the next try. An empty reason means that it moves.
func (d *dispatcher) sayWaiting(reason string) {
	isNew := reason != d.waiting
	d.waiting = reason
	note := d.Root.Join(paths.Waiting)
	if reason == "" {
		d.nextTry = time.Time{}
		_ = host.Remove(note) // only a hint
		return
	}
	d.nextTry = d.Now().Add(dispatchRetry)
	if isNew {
		log.Print("queued runs wait: ", reason)
		_ = host.WriteFile(note, strings.NewReader(reason), 0o600)
	}
}

// lockForLaunch never waits, since a drain depends on the sweep.
func (d *dispatcher) lockForLaunch() error {
	leave, err := host.TryLock(d.Root.Join(paths.Turnstile), host.Shared)
	if err != nil {
		return err
	}
	defer leave()
	if d.unlock == nil {
		d.unlock, err = host.TryLock(d.Root.Join(paths.Lock), host.Shared)
	}
	return err
}
