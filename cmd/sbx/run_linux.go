package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/urfave/cli/v3"

	"sbx/internal/app"
	"sbx/internal/report"
)

func runCommand(c *console) *cli.Command {
	return &cli.Command{Name: "run", Usage: "run a command in a microVM", ArgsUsage: "-- CMD ...", Action: c.run, Flags: []cli.Flag{
		&cli.StringFlag{Name: "image", Usage: "a Docker `IMAGE` on this host (default: sbx and busybox)"},
		&cli.StringFlag{Name: "scope", Usage: "let it reach the scope `NAME` (default: nothing)"},
		&cli.StringFlag{Name: "credential", Usage: "let it call the model through the credential `NAME` (default: none)"},
		&cli.DurationFlag{Name: "timeout", Value: time.Hour, Usage: "end it after `DURATION`"},
	}}
}

// guestStream passes a guest's bytes on unchanged, but not to a terminal.
func guestStream(out *os.File) io.Writer {
	if report.IsTerminal(out) {
		return report.PrintableStream(out)
	}
	return out
}

func (c *console) run(ctx context.Context, cmd *cli.Command) error {
	c.aside = true
	command := app.Command{
		Args: cmd.Args().Slice(), Image: cmd.String("image"), Scope: cmd.String("scope"), Credential: cmd.String("credential"),
		Timeout: cmd.Duration("timeout"), Stdout: guestStream(os.Stdout), Stderr: guestStream(os.Stderr),
	}
	if len(command.Args) == 0 {
		return errors.New("name a command, as in: sbx run -- uname -a")
	}
	if command.Timeout <= 0 {
		return fmt.Errorf("--timeout %s: a run needs a limit above zero", command.Timeout)
	}
	if c.json {
		command.Stdout = command.Stderr
	}
	ran, err := app.Run(ctx, c.source, command, c)
	if err != nil {
		return err
	}
	clean := ran.Succeeded() && ran.Leftovers == ""
	err = answer(c, ran, func(p report.Printer) {
		if !clean {
			p.Say("Run %s: %s. Its record is in %s.", ran.ID, ran.Result, ran.Record)
		}
		if ran.Leftovers != "" {
			p.Say("Not cleared away: %s", ran.Leftovers)
		}
	})
	if err == nil && !clean {
		return exitError
	}
	return err
}
