package main

import (
	"context"
	"errors"
	"strings"

	"github.com/urfave/cli/v3"

	"sbx/app/manage"
	"sbx/cmd/sbx/view"
)

func psCommand(c *console) *cli.Command {
	return &cli.Command{Name: "ps", Usage: "list the runs", Action: c.ps,
		Flags: []cli.Flag{&cli.BoolFlag{Name: "all", Aliases: []string{"a"}, Usage: "ended runs too, failures first"}}}
}

func logsCommand(c *console) *cli.Command {
	return &cli.Command{Name: "logs", Usage: "show a run's tool calls and proxy decisions, in order", ArgsUsage: "ID", Action: c.logs,
		Flags: []cli.Flag{&cli.BoolFlag{Name: "follow", Aliases: []string{"f"}, Usage: "go on until the run ends"}}}
}

func stopCommand(c *console) *cli.Command {
	return &cli.Command{Name: "stop", Usage: "end runs for good, and keep what they have made", ArgsUsage: "ID...", Action: c.stop,
		Flags: []cli.Flag{&cli.BoolFlag{Name: "all", Usage: "every queued and live run"}}}
}

func copyCommand(c *console) *cli.Command {
	return &cli.Command{Name: "cp", Usage: "copy a file or a folder into or out of a live run", ArgsUsage: "ID:PATH PATH | PATH ID:PATH ...", Action: c.copy}
}

func (c *console) ps(_ context.Context, cmd *cli.Command) error {
	listing, err := manage.List(c.host, cmd.Bool("all"))
	return c.show(view.Listing(listing), err)
}

func (c *console) logs(ctx context.Context, cmd *cli.Command) error {
	run, err := manage.FindRun(c.host, cmd.Args().First())
	if err != nil {
		return err
	}
	return manage.Logs(ctx, run, cmd.Bool("follow"), c.view().ShowEvents)
}

func (c *console) stop(ctx context.Context, cmd *cli.Command) error {
	if cmd.Args().Present() == cmd.Bool("all") {
		return errors.New("name the runs to stop, or give --all")
	}
	summaries, err := manage.Stop(ctx, c.host, cmd.Args().Slice())
	return c.show(view.Stopped(summaries), err)
}

// inRun splits ID:PATH. A local path that has a colon is written with a slash before it, as ./a:b.
func inRun(word string) (id, path string, found bool) {
	id, path, found = strings.Cut(word, ":")
	return id, path, found && !strings.Contains(id, "/")
}

func (c *console) copy(ctx context.Context, cmd *cli.Command) error {
	source, destination := cmd.Args().Get(0), cmd.Args().Get(1)
	fromID, fromPath, out := inRun(source)
	toID, toPath, in := inRun(destination)
	if cmd.Args().Len() != 2 || out == in {
		return errors.New("give two paths, one of them in a run, as in: sbx cp 3f9c:/out/notes.md notes.md")
	}
	if in {
		err := manage.CopyIn(ctx, c.host, toID, source, toPath)
		return c.show(view.Silent(map[string]string{"copied": source}), err)
	}
	summary, err := manage.CopyOut(ctx, c.host, fromID, fromPath, destination)
	return c.showAndExit(view.CopiedOut(summary), err, manage.RequireWhole(summary))
}
