//go:build linux

package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"sbx/internal/config"
	"sbx/internal/host"
)

const (
	defaultSuite = "trixie"
	cacheDir     = "/var/cache/sbx-lab"
	// runDir holds what belongs to the running lab alone. It is not under /run
	// because the disk overlay grows to gigabytes.
	runDir = cacheDir + "/run"
)

// Options chooses the host to start. The zero value is Debian 13 with the Kata
// that KataVariable names.
type Options struct {
	Suite    string // bookworm, trixie (the default) or forky
	Kata     Kata   // the archive to serve; by default Release, or else what ChooseKata gives with StandInKata
	Release  config.Kata
	Hardware Hardware
	Durable  bool      // honour the host's flushes, as a test of power loss needs
	TryKVM   bool      // use nested KVM if the host then has a /dev/kvm of its own
	Log      io.Writer // receives a line for each slow step; nil discards them
}

// Host is a running lab: the machine, and the decoys around it.
type Host struct {
	*Shell
	*Decoys
	Kata  Kata   // the archive served at Kata.URL
	Model *Model // the first handler of ModelName

	disks    disks
	way      accelerator
	hardware Hardware
	machine  *machine
	undo     []func() error
}

// Start boots a fresh host and returns when it is ready for commands. It builds
// the base disk if that is not cached, and waits if another lab is running.
// ctx bounds only the start: the host runs until Close, or until this process dies.
func Start(ctx context.Context, opts Options) (*Host, error) {
	if err := checkMachine(); err != nil {
		return nil, err
	}
	opts.Suite = cmp.Or(opts.Suite, defaultSuite)
	h := &Host{Kata: opts.Kata, Model: &Model{}, hardware: opts.Hardware}
	if err := h.start(ctx, opts); err != nil {
		return nil, errors.Join(fmt.Errorf("start the lab: %w", err), h.Close())
	}
	return h, nil
}

func (h *Host) start(ctx context.Context, opts Options) error {
	suite, log := opts.Suite, opts.Log
	unlock, err := lockLab(ctx, log)
	if err != nil {
		return err
	}
	h.onClose(func() error { unlock(); return nil })

	// The lock is ours, so whatever is there was left by a lab that was killed.
	if err := removeTraces(); err != nil {
		return err
	}
	h.onClose(removeTraces)

	if opts.Release.Source != "" {
		h.Kata, err = releaseKata(ctx, opts.Release, log)
	} else if h.Kata.Path == "" {
		h.Kata, err = ChooseKata(ctx, StandInKata)
	}
	if err != nil {
		return err
	}
	say(log, "%s", h.Kata)

	disk, err := ensureBase(ctx, suite, log)
	if err != nil {
		return err
	}
	if err := errors.Join(os.MkdirAll(runDir, 0o700), os.Symlink(string(disk), string(runningBase))); err != nil {
		return err
	}
	if err := createNamespace(ctx); err != nil {
		return err
	}
	if h.Decoys, err = serveDecoys(disk, h.Kata, h.Model); err != nil {
		return err
	}
	h.onClose(h.stopServing)

	for _, way := range accelerators(opts.TryKVM) {
		say(log, "booting Debian %s under %s", suite, way.name)
		began := time.Now()
		if err = h.firstBoot(ctx, firstSeat, disk, way, opts.Durable); err == nil {
			say(log, "the host is up after %s", time.Since(began).Round(time.Second))
			break
		}
	}
	return err
}

func lockLab(ctx context.Context, log io.Writer) (unlock func(), err error) {
	const path = "/run/sbx-lab.lock"
	return host.Lock(ctx, path, host.Exclusive, func() { say(log, "waiting for the lab that holds %s", path) })
}

// Second boots one more fresh host among the same decoys. It goes at its own Close, or at this one's.
func (h *Host) Second(ctx context.Context) (*Host, error) {
	second := &Host{Decoys: h.Decoys, Kata: h.Kata, Model: h.Model}
	if err := second.firstBoot(ctx, secondSeat, h.disks.base, h.way, false); err != nil {
		return nil, fmt.Errorf("start a second host: %w", err)
	}
	h.onClose(second.Close)
	return second, nil
}

// BuildBase builds the default base disk unless it is cached. That is all for which the lab needs a network.
func BuildBase(ctx context.Context, log io.Writer) error {
	unlock, err := lockLab(ctx, log)
	if err != nil {
		return err
	}
	defer unlock()
	_, err = ensureBase(ctx, defaultSuite, log)
	return err
}

func (h *Host) firstBoot(ctx context.Context, s seat, disk base, way accelerator, durable bool) (err error) {
	h.way = way
	if h.disks, err = newDisks(ctx, disk, durable); err == nil {
		h.Shell, err = attach(s)
	}
	if err == nil {
		err = h.boot(ctx)
	}
	if err != nil {
		h.disks.discard()
		return err
	}
	h.onClose(func() error {
		h.machine.powerOff()
		h.disks.discard()
		return nil
	})
	return nil
}

func (h *Host) boot(ctx context.Context) error {
	machine, err := powerOn(h.seat, h.disks, h.way, h.hardware)
	if err != nil {
		return err
	}
	h.machine = machine
	ctx, cancel := machine.whileRunning(ctx)
	defer cancel()
	if err := h.awaitBoot(ctx, "", h.way.patience); err != nil {
		machine.powerOff()
		return err
	}
	return nil
}

// CutPower kills the machine, so that all it has not flushed is lost, and boots it again.
func (h *Host) CutPower(ctx context.Context) error {
	h.machine.powerOff()
	return h.boot(ctx)
}

// PowerOff kills the machine for good. The decoys stay until Close.
func (h *Host) PowerOff() { h.machine.powerOff() }

// WhileRunning returns a context that also ends if the machine does.
func (h *Host) WhileRunning(ctx context.Context) (context.Context, context.CancelFunc) {
	return h.machine.whileRunning(ctx)
}

func (h *Host) onClose(step func() error) { h.undo = append(h.undo, step) }

// Close destroys the host, leaving no process, namespace or overlay. A second call does nothing.
func (h *Host) Close() error {
	var errs []error
	for _, step := range slices.Backward(h.undo) {
		errs = append(errs, step())
	}
	h.undo = nil
	return errors.Join(errs...)
}

// removeTraces has no process to look for: QEMU dies with the lab that started it.
func removeTraces() error {
	return errors.Join(deleteNamespace(), os.RemoveAll(runDir))
}

func say(log io.Writer, format string, args ...any) {
	if log != nil {
		_, _ = fmt.Fprintf(log, "lab: "+format+"\n", args...)
	}
}
