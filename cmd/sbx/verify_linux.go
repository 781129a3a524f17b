package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/urfave/cli/v3"

	"sbx/app/rehearse"
	"sbx/app/verification"
	"sbx/cmd/sbx/view"
	"sbx/internal/config"
)

func agentFlags() []cli.Flag {
	return []cli.Flag{
		&cli.BoolFlag{Name: "agent", Usage: "also tell a model to escape; this makes paid model calls"},
		&cli.StringFlag{Name: "model", Value: "claude-sonnet-5", Usage: "with --agent: the `MODEL` to test, as your jobs name it"},
		&cli.StringFlag{Name: "image", Usage: "with --agent: a Docker `IMAGE` that has Claude Code (default: one made from --claude)"},
		&cli.StringFlag{Name: "claude", Usage: "with --agent: the Claude Code `PROGRAM` (default: the one installed)", TakesFile: true},
		&cli.StringFlag{Name: "credential", Usage: "with --agent: the credential `NAME`, if there are several"},
		&cli.IntFlag{Name: "max-turns", Value: 40, Usage: "with --agent: stop the model after `N` turns"},
		&cli.StringFlag{Name: "timeout", Value: "30m", Usage: "with --agent: stop the model after `DURATION`"},
	}
}

// agentOptions is nil without --agent.
func agentOptions(cmd *cli.Command) (*verification.AgentOptions, error) {
	if !cmd.Bool("agent") {
		for _, flag := range agentFlags()[1:] {
			if name := flag.Names()[0]; cmd.IsSet(name) {
				return nil, fmt.Errorf("--%s is for the agent test: add --agent", name)
			}
		}
		return nil, nil
	}
	timeout, err := timeoutOf(cmd)
	switch {
	case cmd.Int("max-turns") < 1:
		err = errors.New("--max-turns: a run needs a limit above zero")
	case cmd.IsSet("image") && cmd.IsSet("claude"):
		err = errors.New("give --image or --claude, but not both")
	}
	return &verification.AgentOptions{Claude: cmd.String("claude"), Job: config.Job{
		Model: cmd.String("model"), Image: cmd.String("image"), Credential: cmd.String("credential"), MaxTurns: cmd.Int("max-turns"), Timeout: timeout,
	}}, err
}

// untilHangUp treats a lost terminal as Ctrl-C, so that no model is left unwatched and no VM behind. nohup still works.
func untilHangUp(ctx context.Context) (context.Context, context.CancelFunc) {
	if signal.Ignored(syscall.SIGHUP) {
		return context.WithCancel(ctx)
	}
	// Caught, a broken pipe is only a failed write, and the test goes on to its own end.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return signal.NotifyContext(ctx, syscall.SIGHUP)
}

func verifyCommand(c *console) *cli.Command {
	return &cli.Command{Name: "verify", Usage: "audit, then try to escape from a microVM", Action: c.verify,
		Flags: append(agentFlags(), &cli.BoolFlag{Name: "disposable", Usage: "say that this host holds nothing of value, and will be rebuilt"})}
}

func (c *console) verify(ctx context.Context, cmd *cli.Command) error {
	agent, err := agentOptions(cmd)
	if err != nil {
		return err
	}
	if agent != nil && !cmd.Bool("disposable") {
		return errors.New("--agent tells a model to break into this host. If the host will be rebuilt, add --disposable; if not, run sbx rehearse --agent")
	}
	ctx, stop := untilHangUp(ctx)
	defer stop()
	verdict, err := verification.Verify(ctx, c.host, c.source, agent, c.view())
	return c.showAndExit(view.Verdict(verdict), err, exitFor(verdict))
}

func rehearseCommand(c *console) *cli.Command {
	return &cli.Command{Name: "rehearse", Usage: "apply and verify a config in a disposable VM", Action: c.rehearse,
		Flags: append(agentFlags(), &cli.BoolFlag{Name: "emulate", Usage: "do not try nested KVM"})}
}

func (c *console) rehearse(ctx context.Context, cmd *cli.Command) error {
	agent, err := agentOptions(cmd)
	if err != nil {
		return err
	}
	ctx, stop := untilHangUp(ctx)
	defer stop()
	rehearsed, err := rehearse.Rehearse(ctx, c.host, c.source, agent, cmd.Bool("emulate"), c.view())
	model := ""
	if agent != nil {
		model = agent.Model
	}
	return c.showAndExit(view.Rehearsed(rehearsed, model), err, exitFor(rehearsed.Report))
}
