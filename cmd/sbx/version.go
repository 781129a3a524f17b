package main

import (
	"context"

	"github.com/urfave/cli/v3"

	"sbx/internal/result"
	"sbx/report"
)

func versionCommand(c *console) *cli.Command {
	return &cli.Command{Name: "version", Usage: "say what this sbx was built from", Action: func(context.Context, *cli.Command) error {
		build := result.OwnBuild()
		return answer(c, build, func(p report.Printer) {
			p.Say("sbx %s", build.Version)
			p.Say("Built from %s, by %s for %s.", build.Origin(), build.Go, build.Platform)
		})
	}}
}
