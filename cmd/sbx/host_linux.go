package main

import (
	"context"

	"github.com/urfave/cli/v3"

	"sbx/app"
	"sbx/app/converge"
	"sbx/app/reports"
	"sbx/app/status"
	"sbx/app/workflow"
	"sbx/cmd/sbx/view"
)

func hostCommands(c *console) []*cli.Command {
	return []*cli.Command{
		{Name: "init", Usage: "write a commented config, sized to this machine", ArgsUsage: "[PATH]", Action: c.initialise},
		planCommand(c),
		applyCommand(c), rollbackCommand(c), destroyCommand(c),
		auditCommand(c), verifyCommand(c), rehearseCommand(c), acknowledgeCommand(c),
		{Name: "status", Usage: "show the host on one screen", Action: c.status},
		credentialCommand(c),
		runCommand(c), psCommand(c), logsCommand(c), stopCommand(c), copyCommand(c),
		{Name: "internal", Hidden: true, ArgsUsage: "NAME ...", SkipFlagParsing: true, Action: func(ctx context.Context, cmd *cli.Command) error {
			return app.Internal(ctx, cmd.Args().First(), cmd.Args().Tail())
		}},
	}
}

func (c *console) initialise(ctx context.Context, cmd *cli.Command) error {
	source := sourceOrArgument(c, cmd)
	path, err := converge.Init(ctx, c.host, source)
	return c.show(view.Initialised(path, source.Path), err)
}

func (c *console) status(ctx context.Context, _ *cli.Command) error {
	host, err := status.Read(ctx, c.host, c.source, c.view())
	return c.show(view.Status(host), err)
}

func (c *console) storedReport(ctx context.Context, name string, format reports.Format) (reports.Rendering, error) {
	return reports.Show(ctx, c.host, name, format)
}

func (c *console) storedReports() ([]reports.Stored, error) { return reports.List(c.host) }

func (c *console) publicKey() (reports.PublicKey, error) { return reports.Key(c.host) }

// machine is what the commands act on.
type machine = workflow.Host

func thisMachine() machine { return workflow.Local() }
