package main

import (
	"context"
	"errors"

	"github.com/urfave/cli/v3"

	"sbx/app/converge"
	"sbx/cmd/sbx/view"
)

func rollbackCommand(c *console) *cli.Command {
	return &cli.Command{Name: "rollback", Usage: "apply the previous config again, then verify", Action: c.rollback, Flags: approvalFlags(skipVerifyFlag())}
}

func destroyCommand(c *console) *cli.Command {
	return &cli.Command{Name: "destroy", Usage: "give the host back as it was found, keeping run records and reports", Action: c.destroy, Flags: approvalFlags()}
}

func (c *console) rollback(ctx context.Context, cmd *cli.Command) error {
	approval, err := c.approval(ctx, cmd)
	if err != nil {
		return err
	}
	back, err := converge.Rollback(ctx, c.host, c.source, converge.ApplyOptions{Approval: approval, SkipVerify: cmd.Bool("skip-verify")}, c.view())
	if errors.Is(err, converge.ErrUnmet) {
		return c.unmet(view.Silent(back), err)
	}
	return c.showAndExit(view.RolledBack(back), err, exitForApplied(back.Applied))
}

func (c *console) destroy(ctx context.Context, cmd *cli.Command) error {
	approval, err := c.approval(ctx, cmd)
	if err != nil {
		return err
	}
	destroyed, err := converge.Destroy(ctx, c.host, approval, c.view())
	return c.show(view.Destroyed(destroyed), err)
}
