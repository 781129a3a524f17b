// Package workflow holds what the workflows share: the host that they are given, a config made whole for it, its locks, and the admission of runs.
package workflow

import (
	"context"
	"errors"
	"os"
	"time"

	"sbx/catalog"
	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/network"
	"sbx/runs"
	"sbx/runs/image"
	"sbx/runs/launch"
	"sbx/runs/record"
	"sbx/verify"
)

// Host is the machine that a workflow acts on. A test gives one with a folder, a clock and views of its own.
type Host struct {
	// Root is where records and locks are written.
	Root   paths.Root
	IsRoot bool
	Now    func() time.Time
	Sleep  func(context.Context, time.Duration) error
	// Observe takes a new look at the host.
	Observe func(context.Context) *host.View
	// Assemble gives the resources and controls of a config.
	Assemble func(config.Applied, catalog.Direction) catalog.Catalog

	// The effects that need the daemons or the kernel.
	Escape       func(ctx context.Context, cfg config.Config, audit []result.Result) ([]result.Result, error)
	UnitOf       func(record.Run) Unit
	Bake         func(context.Context, config.Job, config.Config) (record.Spec, error)
	HoldImages   func(context.Context, []record.Spec) error
	LoadFirewall func(context.Context) error
	StoreDigests func() error
}

// Unit is what a workflow asks of a run's systemd unit. launch.Unit describes each method.
type Unit interface {
	Start(ctx context.Context, cfg config.Config, vmAccepted, models []string) error
	Stop(ctx context.Context, why string) error
	StopForPerson(ctx context.Context, how string) error
	StopForBreach(ctx context.Context, found string) error
	Drop(ctx context.Context, cause error) error
	Rescue(ctx context.Context) error
	Supervised(v *host.View) (bool, error)
}

// Local is the machine that this process runs on.
func Local() Host {
	return Host{
		Root: paths.HostRoot, IsRoot: os.Geteuid() == 0, Now: time.Now, Sleep: host.Sleep, Observe: host.NewView, Assemble: assemble,
		Escape: verify.Escape, UnitOf: func(run record.Run) Unit { return launch.UnitOf(run) },
		Bake: image.Bake, HoldImages: image.Hold, LoadFirewall: network.LoadFirewall, StoreDigests: host.StoreDigests,
	}
}

// Verifications is what the host keeps of them.
func (h Host) Verifications() verify.Store { return verify.Store{Root: h.Root, Now: h.Now} }

// RequireRoot fails with the remedy for anyone else.
func (h Host) RequireRoot() error {
	if !h.IsRoot {
		return errNotRoot
	}
	return nil
}

var errNotRoot = errors.New("this command needs root: run it with sudo")

// WhyWaiting is the dispatcher's reason for not starting the queued runs. It is empty while the queue moves.
func (h Host) WhyWaiting() string {
	reason, _ := os.ReadFile(h.Root.Join(paths.Waiting))
	return string(reason)
}

// assemble gives every domain of a config.
func assemble(applied config.Applied, direction catalog.Direction) catalog.Catalog {
	return catalog.New(applied, direction, runs.Domain())
}
