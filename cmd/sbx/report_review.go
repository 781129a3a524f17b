package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/urfave/cli/v3"

	"sbx/internal/app"
	"sbx/internal/config"
	"sbx/internal/report"
)

func keyFlag() cli.Flag {
	return &cli.StringFlag{Name: "key", TakesFile: true, Usage: "the host's public key, in the file `KEY` that you keep"}
}

func checkCommand(c *console) *cli.Command {
	return &cli.Command{
		Name: "check", Usage: "authenticate a report; exit 3 if its verdict is fail", ArgsUsage: "FILE", Action: c.checkReport,
		Flags: []cli.Flag{keyFlag(), &cli.StringFlag{Name: "max-age", Usage: "refuse a report older than `AGE`, such as 36h or 30d"}},
	}
}

func (c *console) checkReport(_ context.Context, cmd *cli.Command) error {
	if cmd.String("key") == "" || !cmd.Args().Present() {
		return errors.New("give the key that you keep, since one inside a report proves nothing, and the report: sbx report check --key KEY FILE")
	}
	var maxAge time.Duration
	if cmd.IsSet("max-age") {
		var err error
		if maxAge, err = config.ParseDuration(cmd.String("max-age")); err != nil {
			return fmt.Errorf("--max-age: %w", err)
		}
	}
	checked, err := app.CheckReport(cmd.Args().First(), cmd.String("key"), maxAge)
	if err != nil {
		return err
	}
	err = answer(c, checked, func(p report.Printer) { p.Checked(checked) })
	return cmp.Or(err, exitFor(checked.Report))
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
	comparison, err := app.CompareReports(files[0], files[1], keyPath)
	if err != nil {
		return err
	}
	err = answer(c, comparison, func(p report.Printer) { p.Comparison(comparison) })
	return cmp.Or(err, exitIf(comparison.Weaker, exitFailed))
}
