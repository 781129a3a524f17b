//go:build !linux

package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"

	"sbx/app/reports"

	"github.com/urfave/cli/v3"
)

func hostReportCommands(*console) []*cli.Command { return nil }

func hostCommands(*console) []*cli.Command {
	return []*cli.Command{{
		Name: "apply", Aliases: []string{"init", "plan", "rollback", "destroy", "audit", "verify", "rehearse", "acknowledge", "status", "credential", "run", "ps", "logs", "stop", "cp"},
		Usage: "only on Linux", ArgsUsage: "...", SkipFlagParsing: true,
		Action: func(context.Context, *cli.Command) error {
			return fmt.Errorf("microVMs need Linux with KVM, and this is %s: run this command on such a host, over SSH", runtime.GOOS)
		},
	}}
}

var errNoReports = errors.New("reports and their key are kept on the Linux host: run this there, or name a report FILE that came from it")

func (c *console) storedReport(context.Context, string, reports.Format) (reports.Rendering, error) {
	return reports.Rendering{}, errNoReports
}

func (c *console) storedReports() ([]reports.Stored, error) { return nil, errNoReports }

func (c *console) publicKey() (reports.PublicKey, error) { return reports.PublicKey{}, errNoReports }

// machine is nothing here, since no command that needs a host is offered.
type machine struct{}

func thisMachine() machine { return machine{} }
