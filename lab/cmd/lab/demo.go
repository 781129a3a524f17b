//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"sbx/lab"
)

const (
	builtBinary  = "bin/sbx"
	applyCommand = "sbx apply --auto-approve -c " + configPath
	verifyFailed = exitCode(3)
)

func demo(ctx context.Context, opts lab.Options) (err error) {
	if _, err := os.Stat(builtBinary); err != nil {
		return fmt.Errorf("run make first: %w", err)
	}
	opts.Kata, err = lab.ChooseKata(ctx, func(ctx context.Context) (lab.Kata, error) {
		return lab.PinnedKata(ctx, opts.Log)
	})
	if err != nil {
		return err
	}
	return withHost(ctx, opts, func(ctx context.Context, host *lab.Host) error {
		if err := host.PutFile(ctx, "/usr/local/bin/sbx", builtBinary); err != nil {
			return err
		}
		if err := apply(ctx, host); err != nil {
			return err
		}
		return show(ctx, host, "sbx run -- uname -a")
	})
}

func apply(ctx context.Context, host *lab.Host) error {
	err := show(ctx, host, applyCommand)
	switch {
	case !host.Kata.StandIn:
		return err
	case err == nil:
		return errors.New("verify passed on the stand-in, which has no VM boundary: that is a bug in sbx")
	case !errors.Is(err, verifyFailed):
		return err
	}
	fmt.Printf("\nlab: apply exited 3. The stand-in starts no VM, so %s fail, as they must.\n"+
		"lab: waiving them in %s, and applying again.\n", strings.Join(lab.VMBoundary(), ", "), configPath)
	if err := putConfig(ctx, host, host.Kata.HostConfig()+lab.StandInWaivers()); err != nil {
		return err
	}
	return show(ctx, host, applyCommand)
}

func show(ctx context.Context, host *lab.Host, command string) error {
	fmt.Printf("\nroot@lab:~# %s\n", command)
	return asError(host.Stream(ctx, command, nil, os.Stdout, os.Stderr))
}
