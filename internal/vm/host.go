//go:build linux

package vm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"sbx/internal/config"
	"sbx/internal/host"
)

const (
	// CacheDir holds the base disks and the downloads.
	CacheDir = "/var/cache/sbx-lab"
	// privateDir is the folder that Isolate makes one process's own.
	privateDir = "/run/sbx-lab"
	lockPath   = privateDir + "/lock"
	// runDir holds what belongs to the running VM alone.
	runDir = privateDir + "/vm"
)

// Options chooses the VM to start.
type Options struct {
	System   System
	Release  config.Kata // the archive to serve
	Hardware Hardware
	Snapshot Snapshot  // to resume, if set. The other options have to be those that it was saved with
	Durable  bool      // honour the host's flushes, as a test of power loss needs
	TryKVM   bool      // use nested KVM if the host then has a /dev/kvm of its own
	Log      io.Writer // receives a line for each slow step; nil discards them
}

// Host is a running VM, and the decoys around it.
type Host struct {
	*Shell
	*Decoys
	Kata Kata // the archive served at Kata.URL

	disks       disks
	accelerator accelerator
	hardware    Hardware
	machine     *machine
	undo        []func() error
}

// Start boots a VM and returns when it is ready for commands. It builds
// the base disk if that is not cached, and waits if another VM is running.
// ctx bounds only the start: the host runs until Close, or until this process dies.
func Start(ctx context.Context, opts Options) (*Host, error) {
	if err := checkMachine(); err != nil {
		return nil, err
	}
	h := &Host{hardware: opts.Hardware}
	if err := h.start(ctx, opts); err != nil {
		return nil, errors.Join(fmt.Errorf("start the VM: %w", err), h.Close())
	}
	return h, nil
}

func (h *Host) start(ctx context.Context, opts Options) (err error) {
	log := opts.Log
	if err := h.claimMachine(ctx, log); err != nil {
		return err
	}
	if h.Kata, err = FetchKata(ctx, opts.Release, log); err != nil {
		return err
	}
	say(log, "using Kata %s from %s", h.Kata.Version, h.Kata.Path)
	disk, err := opts.System.recipe().ensureBase(ctx, log)
	if err != nil {
		return err
	}
	if err := os.Symlink(string(disk), string(runningBase)); err != nil {
		return err
	}
	if err := createNamespace(ctx); err != nil {
		return err
	}
	if h.Decoys, err = serveDecoys(disk, h.Kata); err != nil {
		return err
	}
	h.onClose(h.stopServing)
	for _, h.accelerator = range accelerators(opts.TryKVM) {
		say(log, "starting Debian %s under %s", opts.System.Suite, h.accelerator.name)
		began := time.Now()
		if err = h.firstBoot(ctx, firstSlot, disk, opts); err == nil {
			say(log, "the host is up after %s", time.Since(began).Round(time.Second))
			break
		}
	}
	return err
}

// claimMachine waits until no other VM runs, and removes what a killed one has left.
func (h *Host) claimMachine(ctx context.Context, log io.Writer) error {
	if err := os.MkdirAll(privateDir, 0o700); err != nil {
		return err
	}
	unlock, err := host.Lock(ctx, lockPath, host.Exclusive, func() { say(log, "waiting for the VM that holds %s", lockPath) })
	if err != nil {
		return err
	}
	h.onClose(func() error {
		unlock()
		return nil
	})
	if err := removeTraces(); err != nil {
		return err
	}
	h.onClose(removeTraces)
	return os.Mkdir(runDir, 0o700)
}

// Isolate lets this process run a VM beside those of others. The process has to have a mount namespace of its own.
func Isolate() error {
	for _, folder := range []string{privateDir, filepath.Dir(namespacePath)} {
		if err := os.MkdirAll(folder, 0o700); err != nil {
			return err
		}
		if err := unix.Mount("tmpfs", folder, "tmpfs", 0, "mode=700"); err != nil {
			return fmt.Errorf("mount a tmpfs on %s: %w", folder, err)
		}
	}
	return nil
}

// Second boots one more fresh host among the same decoys. It goes at its own Close, or at this one's.
func (h *Host) Second(ctx context.Context) (*Host, error) {
	second := &Host{Decoys: h.Decoys, Kata: h.Kata, accelerator: h.accelerator}
	if err := second.firstBoot(ctx, secondSlot, h.disks.base, Options{}); err != nil {
		return nil, fmt.Errorf("start a second host: %w", err)
	}
	h.onClose(second.Close)
	return second, nil
}

func (h *Host) firstBoot(ctx context.Context, s slot, disk base, opts Options) (err error) {
	if h.Shell, err = attach(s); err != nil {
		return err
	}
	h.disks, err = newDisks(ctx, disk, opts.Snapshot, opts.Durable)
	if err == nil {
		err = h.boot(ctx, opts.Snapshot)
	}
	if err != nil {
		h.disks.discard()
		return err
	}
	h.onClose(func() error {
		h.PowerOff()
		h.disks.discard()
		return nil
	})
	return nil
}

// boot starts QEMU on the host's disks, and resumes a snapshot if one is given.
func (h *Host) boot(ctx context.Context, from Snapshot) (err error) {
	h.machine, err = powerOn(h.slot, h.disks, h.hardware, slices.Concat(h.accelerator.flags, from.flags()))
	if err != nil {
		return err
	}
	ctx, cancel := h.WhileRunning(ctx)
	defer cancel()
	if from == "" {
		err = h.awaitBoot(ctx, "", h.accelerator.bootTimeout)
	} else {
		err = h.resume(ctx, from)
	}
	if err != nil {
		h.PowerOff()
	}
	return err
}

// CutPower kills the machine, so that all it has not flushed is lost, and boots it again.
func (h *Host) CutPower(ctx context.Context) error {
	h.PowerOff()
	return h.boot(ctx, "")
}

// PowerOff kills the machine for good. The decoys stay until Close.
func (h *Host) PowerOff() {
	h.machine.powerOff()
	h.disconnect()
}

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

// removeTraces has no process to look for: QEMU dies with the process that started it.
func removeTraces() error {
	return errors.Join(deleteNamespace(), os.RemoveAll(runDir))
}

func say(log io.Writer, format string, args ...any) {
	if log != nil {
		_, _ = fmt.Fprintf(log, "vm: "+format+"\n", args...)
	}
}
