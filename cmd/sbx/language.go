package main

import (
	"cmp"
	"context"

	"github.com/urfave/cli/v3"

	"sbx/app"
	"sbx/report"
)

func languageCommands(c *console) []*cli.Command {
	return []*cli.Command{
		{Name: "validate", Usage: "check a config or a job file", ArgsUsage: "[PATH]", Action: c.validate},
		{Name: "fmt", Usage: "lay out a config in the usual way", ArgsUsage: "[PATH]", Action: c.format,
			Flags: []cli.Flag{&cli.BoolFlag{Name: "check", Usage: "change nothing, and exit 2 if a file would change"}}},
	}
}

func (c *console) validate(ctx context.Context, cmd *cli.Command) error {
	path, diagnostics, err := app.Validate(ctx, sourceOrArgument(c, cmd))
	if err != nil {
		return err
	}
	if diagnostics.HasErrors() {
		return app.ConfigError{Diagnostics: diagnostics}
	}
	return answer(c, validation{true, diagnostics.List()}, func(p report.Printer) {
		c.diagnose(diagnostics)
		p.Say("%s is valid.", path)
	})
}

func (c *console) format(ctx context.Context, cmd *cli.Command) error {
	changed, err := app.Format(ctx, sourceOrArgument(c, cmd), !cmd.Bool("check"))
	if err != nil {
		return err
	}
	err = answer(c, map[string][]string{"changed": changed}, func(p report.Printer) {
		for _, name := range changed {
			p.Say("%s", name)
		}
	})
	return cmp.Or(err, exitIf(cmd.Bool("check") && len(changed) > 0, exitPending))
}
