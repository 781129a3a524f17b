package main

import (
	"context"
	"errors"

	"github.com/urfave/cli/v3"

	"sbx/app/reports"
	"sbx/cmd/sbx/view"
)

func acknowledgeCommand(c *console) *cli.Command {
	return &cli.Command{Name: "acknowledge", Usage: "clear a recorded escape, with a reason that later reports show", ArgsUsage: "[ID...]", Action: c.acknowledge,
		Flags: []cli.Flag{&cli.StringFlag{Name: "reason", Usage: "how it got out, and what closed that way, as `TEXT`"}}}
}

func (c *console) acknowledge(ctx context.Context, cmd *cli.Command) error {
	cleared, err := reports.Acknowledge(ctx, c.host, cmd.Args().Slice(), cmd.String("reason"))
	return c.show(view.Acknowledged(cleared), err)
}

func hostReportCommands(c *console) []*cli.Command {
	return []*cli.Command{{Name: "import", Usage: "take in the agent tests of another host's signed report", ArgsUsage: "FILE", Action: c.importReport, Flags: []cli.Flag{keyFlag()}}}
}

func (c *console) importReport(ctx context.Context, cmd *cli.Command) error {
	if cmd.String("key") == "" || !cmd.Args().Present() {
		return errors.New("give the other host's public key, from sbx report key, and its report: sbx report import --key KEY FILE")
	}
	imported, err := reports.Import(ctx, c.host, cmd.Args().First(), cmd.String("key"))
	return c.show(view.Imported(imported), err)
}
