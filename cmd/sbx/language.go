package main

import (
	"context"

	"github.com/urfave/cli/v3"

	"sbx/app/language"
	"sbx/cmd/sbx/view"
)

func languageCommands(c *console) []*cli.Command {
	return []*cli.Command{
		{Name: "validate", Usage: "check a config or a job file", ArgsUsage: "[PATH]", Action: c.validate},
		{Name: "fmt", Usage: "lay out a config in the usual way", ArgsUsage: "[PATH]", Action: c.format,
			Flags: []cli.Flag{&cli.BoolFlag{Name: "check", Usage: "change nothing, and exit 2 if a file would change"}}},
	}
}

func (c *console) validate(ctx context.Context, cmd *cli.Command) error {
	path, diagnostics, err := language.Validate(ctx, sourceOrArgument(c, cmd))
	if err != nil {
		return err
	}
	if diagnostics.HasErrors() {
		return language.ConfigError{Diagnostics: diagnostics}
	}
	return c.view().Show(view.Valid(path, diagnostics))
}

func (c *console) format(ctx context.Context, cmd *cli.Command) error {
	changed, err := language.Format(ctx, sourceOrArgument(c, cmd), !cmd.Bool("check"))
	return c.showAndExit(view.Formatted(changed), err, exitIf(cmd.Bool("check") && len(changed) > 0, exitPending))
}
