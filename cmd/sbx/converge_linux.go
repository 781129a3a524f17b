package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"sbx/app/converge"
	"sbx/cmd/sbx/view"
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

func (c *console) approval(ctx context.Context, cmd *cli.Command) (approval converge.Approval, err error) {
	approval = converge.Approval{AutoApprove: cmd.Bool("auto-approve"), Show: c.view().Page().Preview, Confirm: func() (bool, error) { return c.confirm(ctx) }}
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

func (c *console) plan(ctx context.Context, cmd *cli.Command) error {
	planned, err := converge.Plan(ctx, c.host, c.source, cmd.String("out"), c.view())
	if errors.Is(err, converge.ErrUnmet) {
		return c.unmet(view.Planned(planned, ""), err)
	}
	pending := cmd.Bool("detailed-exitcode") && len(planned.Changes) > 0
	return c.showAndExit(view.Planned(planned, cmd.String("out")), err, exitIf(pending, exitPending))
}

func (c *console) apply(ctx context.Context, cmd *cli.Command) error {
	approval, err := c.approval(ctx, cmd)
	if err != nil {
		return err
	}
	options := converge.ApplyOptions{Approval: approval, SavedPlan: cmd.Args().First(), SkipVerify: cmd.Bool("skip-verify")}
	if options.SavedPlan != "" && (c.source.Path != "" || len(c.source.Vars)+len(c.source.VarFiles) > 0) {
		return errors.New("a saved plan holds its own config: give the plan, or -c and variables, but not both")
	}
	applied, err := converge.Apply(ctx, c.host, c.source, options, c.view())
	if errors.Is(err, converge.ErrUnmet) {
		return c.unmet(view.Silent(applied), err)
	}
	return c.showAndExit(view.Applied(applied), err, exitForApplied(applied))
}

func (c *console) confirm(ctx context.Context) (bool, error) {
	if !report.IsTerminal(os.Stdin) {
		return false, errors.New("there is no terminal to ask on, and nothing was changed: add --auto-approve")
	}
	_, _ = fmt.Fprint(os.Stderr, "\nApply this plan, with its costs? Only \"yes\" will do: ")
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

// unmet keeps the list of requirements as the one JSON document, where another error would replace it.
func (c *console) unmet(requirements view.Answer, cause error) error {
	err := c.view().Show(requirements)
	c.view().Page().Stderr.Error(cause)
	return errors.Join(exitError, err)
}

func exitForApplied(applied converge.Applied) error {
	if applied.Report == nil {
		return nil
	}
	return exitFor(*applied.Report)
}
