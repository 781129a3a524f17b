package main

import (
	"context"
	"strings"

	"github.com/urfave/cli/v3"

	"sbx/app"
	"sbx/report"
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
	back, err := app.Rollback(ctx, c.source, app.ApplyOptions{Approval: approval, SkipVerify: cmd.Bool("skip-verify")}, c)
	return converged(c, back, back.Report, err, func() {
		if back.Differs != "" {
			c.text().Say("The config in %s still differs. Change it back: until then sbx apply would undo this, and sbx audit and sbx verify fail.", back.Differs)
		}
	})
}

func (c *console) destroy(ctx context.Context, cmd *cli.Command) error {
	approval, err := c.approval(ctx, cmd)
	if err != nil {
		return err
	}
	destroyed, err := app.Destroy(ctx, approval, c)
	if err != nil {
		return err
	}
	return answer(c, destroyed, func(p report.Printer) {
		if len(destroyed.Changes) == 0 {
			p.Say("Nothing that sbx set up is on this host.")
		} else {
			p.Heading("Destroyed")
		}
		if len(destroyed.Packages) > 0 {
			p.Say("These packages, which sbx installed, stay: %s. apt-get purge removes them.", strings.Join(destroyed.Packages, " "))
		}
		if len(destroyed.Records) > 0 {
			p.Say("Kept: %s", strings.Join(destroyed.Records, ", "))
		}
	})
}
