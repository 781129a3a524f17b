//go:build linux

package vm

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	bootTimeout = 6 * time.Minute
	// A connection made while the host goes down is never answered.
	attemptTimeout = 20 * time.Second

	readBootID = "cat /proc/sys/kernel/random/boot_id"
	// A degraded host has booted too: a scenario may have broken a unit on purpose.
	awaitServices = "systemctl is-system-running --wait | grep -qxE 'running|degraded' && test -c /dev/kvm"
)

// Reboot restarts the host cleanly, and returns when its services and /dev/kvm are back.
func (s *Shell) Reboot(ctx context.Context) error {
	previous, err := s.output(ctx, readBootID)
	if err != nil {
		return err
	}
	// The delay lets the answer out before the network goes down.
	if _, err := s.output(ctx, "systemd-run --on-active=1 --timer-property=AccuracySec=100ms systemctl reboot"); err != nil {
		return err
	}
	return s.awaitBoot(ctx, previous, bootTimeout)
}

// awaitBoot waits until a boot other than the previous one has finished.
func (s *Shell) awaitBoot(ctx context.Context, previous string, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := retry(ctx, func() error {
		s.disconnect()
		attempt, cancel := context.WithTimeout(ctx, attemptTimeout)
		defer cancel()
		current, err := s.output(attempt, readBootID)
		if err != nil {
			return err
		}
		if current == previous {
			return errors.New("it has not gone down")
		}
		_, err = s.output(ctx, awaitServices)
		return err
	})
	if err != nil {
		return fmt.Errorf("wait for the host to boot: %w\nits console ends:\n%s", err, s.slot.consoleTail())
	}
	return nil
}

// retry calls try each second until it succeeds or ctx ends.
func retry(ctx context.Context, try func() error) error {
	for {
		err := try()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w; last attempt: %w", context.Cause(ctx), err)
		case <-time.After(time.Second):
		}
	}
}
