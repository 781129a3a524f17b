package main

import (
	"context"

	"github.com/urfave/cli/v3"

	"sbx/cmd/sbx/view"
	"sbx/internal/result"
)

func versionCommand(c *console) *cli.Command {
	return &cli.Command{Name: "version", Usage: "say what this sbx was built from", Action: func(context.Context, *cli.Command) error {
		return c.view().Show(view.Version(result.OwnBuild()))
	}}
}
