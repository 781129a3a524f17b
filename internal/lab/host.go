//go:build linux

package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"time"
)

const (
	cacheDir = "/var/cache/sbx-lab"
	// runDir holds what belongs to the running lab alone. It is not under /run
	// because the disk overlay grows to gigabytes.
	runDir = cacheDir + "/run"
)

// Options chooses the host to start. The zero value is Debian 13 with the Kata
// that KataVariable names.
type Options struct {
	Suite string    // bookworm, trixie (the default) or forky
	Kata  Kata      // the archive to serve; by default, what ChooseKata gives with StandInKata
	Log   io.Writer // receives a line for each slow step; nil discards them
}

// Host is a running lab: the machine, and the decoys around it.
type Host struct {
	*Shell
	*Decoys
	Kata  Kata   // the archive served at Kata.URL
	Model *Model // the first handler of ModelName

	undo []func() error
}

// Start boots a fresh host and returns when it is ready for commands. It builds
// the base disk if that is not cached, and waits if another lab is running.
// ctx bounds only the start: the host runs until Close, or until this process dies.
func Start(ctx context.Context, opts Options) (*Host, error) {
	if os.Geteuid() != 0 || runtime.GOARCH != "amd64" {
		return nil, errors.New("the lab needs root on an amd64 machine")
	}
	opts.Suite = cmp.Or(opts.Suite, "trixie")
	h := &Host{Kata: opts.Kata, Model: &Model{}}
	if err := h.start(ctx, opts.Suite, opts.Log); err != nil {
		return nil, errors.Join(fmt.Errorf("start the lab: %w", err), h.Close())
	}
	return h, nil
}

func (h *Host) start(ctx context.Context, suite string, log io.Writer) error {
	lock, err := acquireLock(ctx, lockPath, log)
	if err != nil {
		return err
	}
	h.onClose(lock.Close)

	// The lock is ours, so whatever is there was left by a lab that was killed.
	if err := removeTraces(); err != nil {
		return err
	}
	h.onClose(removeTraces)

	if h.Kata.Path == "" {
		if h.Kata, err = ChooseKata(ctx, StandInKata); err != nil {
			return err
		}
	}
	say(log, "%s", h.Kata)

	disk, err := ensureBase(ctx, suite, log)
	if err != nil {
		return err
	}
	if err := createNamespace(ctx); err != nil {
		return err
	}
	if h.Decoys, err = serveDecoys(disk, h.Kata, h.Model); err != nil {
		return err
	}
	h.onClose(h.stopServing)

	say(log, "booting Debian %s", suite)
	began := time.Now()
	if err := h.boot(ctx, disk); err != nil {
		return err
	}
	say(log, "the host is up after %s", time.Since(began).Round(time.Second))
	return nil
}

func (h *Host) boot(ctx context.Context, disk base) error {
	machine, err := powerOn(ctx, disk)
	if err != nil {
		return err
	}
	h.onClose(machine.powerOff)

	if h.Shell, err = Attach(); err != nil {
		return err
	}

	ctx, cancel := machine.whileRunning(ctx)
	defer cancel()
	return h.awaitBoot(ctx, "")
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
