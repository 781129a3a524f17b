package main

import (
	"cmp"
	"context"

	"github.com/urfave/cli/v3"

	"sbx/app"
	"sbx/internal/result"
	"sbx/report"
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
	path, err := app.Init(ctx, source)
	if err != nil {
		return err
	}
	return answer(c, map[string]string{"path": path}, func(p report.Printer) {
		p.Say("Wrote %s.", path)
		if source.Path == "" {
			c.next("plan", "see what it would change")
		} else {
			c.next("plan -c "+source.Path, "see what it would change")
		}
	})
}

func (c *console) judging(judge func(context.Context, app.Source, app.Watcher) (result.Report, error)) cli.ActionFunc {
	return func(ctx context.Context, _ *cli.Command) error {
		verdict, err := judge(ctx, c.source, c)
		if err != nil {
			return err
		}
		return cmp.Or(answer(c, verdict, func(p report.Printer) { p.Verdict(verdict, false) }), exitFor(verdict))
	}
}

func (c *console) status(ctx context.Context, _ *cli.Command) error {
	status, err := app.Status(ctx, c.source, c)
	if err != nil {
		return err
	}
	return answer(c, status, func(p report.Printer) { p.Rows(status.Rows()) })
}
