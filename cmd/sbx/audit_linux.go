package main

import (
	"context"
	"errors"

	"github.com/urfave/cli/v3"

	"sbx/app/verification"
	"sbx/cmd/sbx/view"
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
	verdict, err := verification.Audit(ctx, c.host, c.source, dir, c.view())
	return c.showAndExit(view.Verdict(verdict), err, exitFor(verdict))
}
