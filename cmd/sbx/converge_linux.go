package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"sbx/app"
	"sbx/internal/config"
	"sbx/internal/result"
	"sbx/report"
)

func planCommand(c *console) *cli.Command {
	return &cli.Command{Name: "plan", Usage: "show what apply would change, and what that costs", Action: c.plan, Flags: []cli.Flag{
		&cli.StringFlag{Name: "out", Usage: "save the plan to `FILE`, for apply", TakesFile: true},
		&cli.BoolFlag{Name: "detailed-exitcode", Usage: "exit 2 if there are changes"},
	}}
}

func approvalFlags(more ...cli.Flag) []cli.Flag {
	return append([]cli.Flag{
		&cli.BoolFlag{Name: "auto-approve", Usage: "do not ask; of the costs, this accepts only restart"},
		&cli.StringSliceFlag{Name: "accept", Usage: "accept a `COST`: interrupt, hide, erase or widen"},
		&cli.StringFlag{Name: "drain", Usage: "start no more runs, and wait up to `DURATION` for the live ones; then fail, and interrupt none"},
	}, more...)
}

func skipVerifyFlag() cli.Flag {
	return &cli.BoolFlag{Name: "skip-verify", Usage: "stop after converging"}
}

func applyCommand(c *console) *cli.Command {
	return &cli.Command{Name: "apply", Usage: "converge the host, then verify it", ArgsUsage: "[SAVED-PLAN]", Action: c.apply, Flags: approvalFlags(skipVerifyFlag())}
}

func (c *console) approval(ctx context.Context, cmd *cli.Command) (approval app.Approval, err error) {
	approval = app.Approval{AutoApprove: cmd.Bool("auto-approve"), Show: c.showPlan, Confirm: func() (bool, error) { return c.confirm(ctx) }}
	for _, word := range listOf(cmd, "accept") {
		cost := result.CostKind(strings.ToLower(word))
		if !slices.Contains(result.CostKinds, cost) {
			return approval, fmt.Errorf("--accept %s: the costs are %v", word, result.CostKinds)
		}
		approval.Accept = append(approval.Accept, cost)
	}
	if cmd.IsSet("drain") {
		if approval.Drain, err = config.ParseDuration(cmd.String("drain")); err != nil {
			return approval, fmt.Errorf("--drain: %w", err)
		}
	}
	return approval, nil
}

func (c *console) showPlan(planned app.Planned) {
	p := c.text()
	if len(planned.Unmet) > 0 {
		p.Heading("Unmet requirements")
		p.Results(planned.Unmet)
	}
	if planned.Changes != nil {
		p.Plan(planned.Changes)
	}
}

// unmet keeps the list of requirements as the one JSON document, where another error would replace it.
func unmet[T any](c *console, value T, err error) error {
	if !errors.Is(err, app.ErrUnmet) {
		return err
	}
	c.err.Error(err)
	return errors.Join(exitError, answer(c, value, func(report.Printer) {}))
}

func (c *console) plan(ctx context.Context, cmd *cli.Command) error {
	planned, err := app.Plan(ctx, c.source, cmd.String("out"), c)
	if !c.json {
		c.showPlan(planned)
	}
	if err != nil {
		return unmet(c, planned, err)
	}
	err = answer(c, planned, func(report.Printer) {
		if out := cmd.String("out"); out != "" {
			c.next("apply "+out, "make exactly these changes")
		}
	})
	return cmp.Or(err, exitIf(cmd.Bool("detailed-exitcode") && len(planned.Changes) > 0, exitPending))
}

func (c *console) apply(ctx context.Context, cmd *cli.Command) error {
	approval, err := c.approval(ctx, cmd)
	if err != nil {
		return err
	}
	options := app.ApplyOptions{Approval: approval, SavedPlan: cmd.Args().First(), SkipVerify: cmd.Bool("skip-verify")}
	if options.SavedPlan != "" && (c.source.Path != "" || len(c.source.Vars)+len(c.source.VarFiles) > 0) {
		return errors.New("a saved plan holds its own config: give the plan, or -c and variables, but not both")
	}
	applied, err := app.Apply(ctx, c.source, options, c)
	return converged(c, applied, applied.Report, err, func() {
		if applied.Report != nil && applied.Verdict == result.Pass {
			c.next("credential set", "store the model key, if it is not set")
		}
	})
}

// converged ends a command that applies a config. verdict is nil if it did not verify.
func converged[T any](c *console, value T, verdict *result.Report, err error, lastWords func()) error {
	if err != nil {
		return unmet(c, value, err)
	}
	err = answer(c, value, func(p report.Printer) {
		if verdict == nil {
			c.next("verify", "runs are admitted only on a verified host")
		} else {
			p.Verdict(*verdict, false)
		}
		lastWords()
	})
	if err != nil || verdict == nil {
		return err
	}
	return exitFor(*verdict)
}

func (c *console) confirm(ctx context.Context) (bool, error) {
	if !report.IsTerminal(os.Stdin) {
		return false, errors.New("there is no terminal to ask on, and nothing was changed: add --auto-approve")
	}
	_, _ = fmt.Fprint(c.err.Out, "\nApply this plan, with its costs? Only \"yes\" will do: ")
	reply := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		reply <- line
	}()
	select {
	case line := <-reply:
		return strings.EqualFold(strings.TrimSpace(line), "yes"), nil
	case <-ctx.Done():
		return false, nil
	}
}
