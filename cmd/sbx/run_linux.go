package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"sbx/app/manage"
	"sbx/app/submit"
	"sbx/cmd/sbx/view"
	"sbx/internal/config"
	"sbx/report"
	"sbx/runs/record"
)

func runCommand(c *console) *cli.Command {
	return &cli.Command{Name: "run", Usage: "run jobs, or one command, in microVMs", ArgsUsage: "JOB.hcl... | -- CMD ...", Action: c.run, Flags: []cli.Flag{
		&cli.BoolFlag{Name: "detach", Aliases: []string{"d"}, Usage: "return once the runs are queued"},
		&cli.StringFlag{Name: "image", Usage: "for a command: a Docker `IMAGE` on this host (default: busybox)"},
		&cli.StringFlag{Name: "scope", Usage: "for a command: let it reach the scope `NAME` (default: nothing)"},
		&cli.StringFlag{Name: "credential", Usage: "for a command: let it call the model through the credential `NAME` (default: none)"},
		maxCallsFlag(),
		&cli.StringFlag{Name: "timeout", Value: "1h", Usage: "for a command: end it after `DURATION`"},
		&cli.BoolFlag{Name: "it", Aliases: []string{"interactive", "i"}, Usage: "for a command: give it this terminal, or this stdin"},
		&cli.StringFlag{Name: "save", Usage: "for a command: keep the guest's files afterwards as `IMAGE`"},
	}}
}

var commandFlags = []string{"image", "scope", "credential", "max-calls", "timeout", "it", "save"}

func (c *console) run(ctx context.Context, cmd *cli.Command) error {
	args := cmd.Args().Slice()
	switch {
	case len(args) == 0:
		return errors.New("name a job file or a command, as in: sbx run job.hcl, or: sbx run -- uname -a")
	case slices.Contains(c.args, "--"):
		if len(c.args)-slices.Index(c.args, "--")-1 != len(args) {
			return errors.New("give job files, or a command after --, but not both")
		}
		return c.runOne(ctx, cmd, args)
	}
	for _, flag := range commandFlags {
		if cmd.IsSet(flag) {
			return fmt.Errorf("--%s is for a command, which comes after --. A job's file holds its own settings", flag)
		}
	}
	if _, err := os.Stat(args[0]); err != nil && !strings.EqualFold(filepath.Ext(args[0]), ".hcl") {
		return fmt.Errorf("there is no job file %s. To run it as a command: sbx run -- %[1]s", args[0])
	}
	return c.runJobs(ctx, args, cmd.Bool("detach"))
}

func (c *console) runJobs(ctx context.Context, files []string, detach bool) error {
	runs, err := submit.Jobs(ctx, c.host, c.source, files, c.view())
	if err != nil {
		return err
	}
	if detach {
		return c.view().Show(view.Queued(manage.Summarise(runs)))
	}
	summaries, err := submit.FollowBatch(ctx, c.host, runs, c.view().Page().Changed, c.view())
	return c.showAndExit(view.BatchEnded(summaries), err, exitIf(slices.ContainsFunc(summaries, record.Summary.FellShort), exitError))
}

func timeoutOf(cmd *cli.Command) (time.Duration, error) {
	timeout, err := config.ParseDuration(cmd.String("timeout"))
	if err != nil {
		return 0, fmt.Errorf("--timeout %s: a run needs a limit above zero, such as 30m or 2h", cmd.String("timeout"))
	}
	return timeout, nil
}

func (c *console) runOne(ctx context.Context, cmd *cli.Command, command []string) error {
	timeout, err := timeoutOf(cmd)
	if err != nil {
		return err
	}
	attach, err := attachFor(cmd)
	if err != nil {
		return err
	}
	c.options.GuestHasStdout = !cmd.Bool("detach")
	job := config.Job{Image: cmd.String("image"), Scope: cmd.String("scope"), Credential: cmd.String("credential"), MaxCalls: cmd.Int("max-calls"), Timeout: timeout}
	run, err := submit.Command(ctx, c.host, c.source, job, command, attach, c.view())
	if err != nil {
		return err
	}
	stdout, stderr := guestStream(c.view().GuestOutput()), guestStream(os.Stderr)
	var summary record.Summary
	switch {
	case cmd.Bool("detach"):
		return c.view().Show(view.Queued(manage.Summarise([]record.Run{run})))
	case attach != nil:
		summary, err = submit.Attend(ctx, c.host, run, setUpFor(*attach, stdout, stderr), c.view())
	default:
		summary, err = submit.FollowCommand(ctx, c.host, run, stdout, stderr, c.view())
	}
	return c.showAndExit(view.CommandEnded(summary), err, exitIf(summary.FellShort(), exitError))
}

// guestStream passes a guest's bytes on unchanged, but not to a terminal.
func guestStream(out *os.File) io.Writer {
	if report.IsTerminal(out) {
		return report.PrintableStream(out)
	}
	return out
}
