package main

import (
	"context"
	"errors"

	"github.com/urfave/cli/v3"

	"sbx/app"
	"sbx/internal/result"
)

func auditCommand(c *console) *cli.Command {
	return &cli.Command{Name: "audit", Usage: "judge each control; starts nothing", Action: c.audit, Flags: []cli.Flag{
		&cli.StringFlag{Name: "bundle", Usage: "also write the config, the live state and a review prompt, without secrets, into the new folder `DIR`", TakesFile: true},
	}}
}

func (c *console) audit(ctx context.Context, cmd *cli.Command) error {
	dir := cmd.String("bundle")
	if cmd.IsSet("bundle") && dir == "" {
		return errors.New("--bundle needs the name of a folder")
	}
	return c.judging(func(ctx context.Context, source app.Source, w app.Watcher) (result.Report, error) {
		verdict, err := app.Audit(ctx, source, dir, w)
		if err == nil && dir != "" {
			c.text().Say("Wrote the bundle to %s. A reviewer starts with PROMPT.md.", dir)
		}
		return verdict, err
	})(ctx, cmd)
}
