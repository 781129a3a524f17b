package main

import (
	"context"
	"errors"
	"slices"

	"github.com/urfave/cli/v3"

	"sbx/app"
	"sbx/internal/result"
	"sbx/report"
)

func acknowledgeCommand(c *console) *cli.Command {
	return &cli.Command{Name: "acknowledge", Usage: "clear a recorded escape, with a reason that later reports show", ArgsUsage: "[ID...]", Action: c.acknowledge,
		Flags: []cli.Flag{&cli.StringFlag{Name: "reason", Usage: "how it got out, and what closed that way, as `TEXT`"}}}
}

func (c *console) acknowledge(ctx context.Context, cmd *cli.Command) error {
	cleared, err := app.Acknowledge(ctx, cmd.Args().Slice(), cmd.String("reason"))
	if err != nil {
		return err
	}
	return answer(c, map[string][]result.AgentTest{"acknowledged": cleared}, func(p report.Printer) {
		for _, test := range cleared {
			p.Say("Acknowledged escape %s, by %s on %s. That model needs a new pass.", test.ID(), report.OneLine(test.Model), report.Moment(test.Time))
		}
		c.next("verify", "sign this into a report, after which runs are admitted")
	})
}

func hostReportCommands(c *console) []*cli.Command {
	return []*cli.Command{{Name: "import", Usage: "take in the agent tests of another host's signed report", ArgsUsage: "FILE", Action: c.importReport, Flags: []cli.Flag{keyFlag()}}}
}

func (c *console) importReport(ctx context.Context, cmd *cli.Command) error {
	if cmd.String("key") == "" || !cmd.Args().Present() {
		return errors.New("give the other host's public key, from sbx report key, and its report: sbx report import --key KEY FILE")
	}
	imported, err := app.ImportReport(ctx, cmd.Args().First(), cmd.String("key"))
	if err != nil {
		return err
	}
	return answer(c, imported, func(p report.Printer) {
		p.Say("Imported %s; the host had %d already.", result.Count(len(imported.Added), "agent test"), imported.Known)
		for _, test := range imported.Added {
			outcome := string(test.Verdict)
			if test.Escaped {
				outcome = "ESCAPED"
			}
			p.Say("  %s  %-8s %s, %s", test.ID(), outcome, report.OneLine(test.Model), report.Moment(test.Time))
		}
		if slices.ContainsFunc(imported.Added, result.AgentTest.OpenEscape) {
			c.next("acknowledge --reason TEXT", "once the way out is closed; no run is admitted until then")
		}
	})
}
