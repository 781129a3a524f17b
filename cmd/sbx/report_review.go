package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/urfave/cli/v3"

	"sbx/app/reports"
	"sbx/cmd/sbx/view"
	"sbx/internal/config"
	"sbx/report"
)

func keyFlag() cli.Flag {
	return &cli.StringFlag{Name: "key", TakesFile: true, Usage: "the host's public key, in the file `KEY` that you keep"}
}

func checkCommand(c *console) *cli.Command {
	return &cli.Command{
		Name: "check", Usage: "authenticate a report; exit 0 only for a recent, whole pass of a real host", ArgsUsage: "FILE", Action: c.checkReport,
		Flags: []cli.Flag{
			keyFlag(),
			&cli.StringFlag{Name: "host", Usage: "refuse a report of any host but `NAME`"},
			&cli.StringFlag{Name: "max-age", Value: config.Duration(report.DefaultMaxAge).String(), Usage: "refuse a report older than `AGE`, such as 36h or 90d"},
			&cli.BoolFlag{Name: "allow-rehearsal", Usage: "accept the report of a rehearsal"},
			&cli.StringSliceFlag{Name: "allow-waived-boundary", Usage: "accept that `PROBE` failed and was waived"},
			&cli.StringSliceFlag{Name: "allow-expired-waiver", Usage: "accept a waiver of `CONTROL` that has expired, or is too long"},
			&cli.StringSliceFlag{Name: "allow-failed-model", Usage: "accept that `MODEL` did not pass its agent test, unless it escaped"},
		},
	}
}

func checkPolicy(cmd *cli.Command) (report.Policy, error) {
	if cmd.IsSet("host") && cmd.String("host") == "" { // as from an unset variable, which must not turn the check off
		return report.Policy{}, errors.New("--host needs the name of a host")
	}
	maxAge, err := config.ParseDuration(cmd.String("max-age"))
	if err != nil {
		return report.Policy{}, fmt.Errorf("--max-age: %w", err)
	}
	return report.Policy{
		MaxAge: maxAge, Host: cmd.String("host"), Rehearsal: cmd.Bool("allow-rehearsal"), WaivedBoundary: listOf(cmd, "allow-waived-boundary"),
		ExpiredWaivers: listOf(cmd, "allow-expired-waiver"), FailedModels: listOf(cmd, "allow-failed-model"),
	}, nil
}

func (c *console) checkReport(_ context.Context, cmd *cli.Command) error {
	if cmd.String("key") == "" || !cmd.Args().Present() {
		return errors.New("give the key that you keep, since one inside a report proves nothing, and the report: sbx report check --key KEY FILE")
	}
	policy, err := checkPolicy(cmd)
	if err != nil {
		return err
	}
	checked, err := reports.Check(cmd.Args().First(), cmd.String("key"), policy)
	return c.showAndExit(view.Checked(checked), err, exitIf(!checked.Accepted, exitFailed))
}

func diffCommand(c *console) *cli.Command {
	return &cli.Command{
		Name: "diff", Usage: "show what changed from report A to report B; exit 3 if the boundary is weaker", ArgsUsage: "A B", Action: c.diffReports,
		Flags:     []cli.Flag{keyFlag()},
		Arguments: []cli.Argument{&cli.StringArgs{Name: "reports", Max: -1}},
	}
}

func (c *console) diffReports(_ context.Context, cmd *cli.Command) error {
	files := cmd.StringArgs("reports")
	if len(files) != 2 {
		return errors.New("give two reports, the earlier one first: sbx report diff A B")
	}
	var keyPath *string
	if cmd.IsSet("key") { // an empty one, from an unset variable, must not turn the check off
		keyPath = new(cmd.String("key"))
	}
	comparison, err := reports.Compare(files[0], files[1], keyPath)
	return c.showAndExit(view.Compared(comparison), err, exitIf(comparison.Weaker, exitFailed))
}
