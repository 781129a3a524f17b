// Command sbx turns a Linux host into one where each agent runs in its own microVM, and proves it.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/urfave/cli/v3"

	"sbx/app/language"
	"sbx/internal/result"
)

// exitCode ends a command that has said all there is to say.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

const (
	exitError   exitCode = 1
	exitPending exitCode = 2
	exitFailed  exitCode = 3
)

// exitIf is the ending of a command that has given its answer.
func exitIf(condition bool, code exitCode) error {
	if condition {
		return code
	}
	return nil
}

func exitFor(verdict result.Report) error { return exitIf(verdict.Verdict != result.Pass, exitFailed) }

func main() { os.Exit(run(thisMachine(), os.Args)) }

func run(host machine, args []string) int {
	syscall.Umask(0o022) // sbx's files have the same modes whoever runs it
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends it at once

	c := &console{host: host, args: args}
	err := rootCommand(c).Run(ctx, args)
	if code, said := errors.AsType[exitCode](err); said {
		return int(code)
	}
	if err != nil {
		c.fail(err)
		return int(exitError)
	}
	return 0
}

func rootCommand(c *console) *cli.Command {
	root := &cli.Command{
		Name:  "sbx",
		Usage: "run each autonomous agent in its own microVM, and prove that it stays there",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "config", Aliases: []string{"c"}, Destination: &c.source.Path, TakesFile: true,
				Usage: "config file, or folder of *.hcl, at `PATH` (default: /etc/sbx, else the last applied, else the built-in)"},
			&cli.StringSliceFlag{Name: "var", Usage: "set a variable, as `NAME=VALUE`", Destination: &c.source.Vars},
			&cli.StringSliceFlag{Name: "var-file", Usage: "read variables from `FILE`", Destination: &c.source.VarFiles, TakesFile: true},
			&cli.BoolFlag{Name: "json", Usage: "write only JSON to stdout", Destination: &c.options.JSON},
			&cli.BoolFlag{Name: "verbose", Usage: "show every field of a plan, every result, and the whole of a report", Destination: &c.options.Verbose},
		},
		Commands:       slices.Concat(languageCommands(c), hostCommands(c), reportCommands(c), []*cli.Command{versionCommand(c), manualCommand(c)}),
		ExitErrHandler: func(context.Context, *cli.Command, error) {},
	}
	makeStrict(root)
	return root
}

// makeStrict has every command refuse a word that it would otherwise ignore, and keep its usage off stdout.
func makeStrict(command *cli.Command) {
	command.DisableSliceFlagSeparator = true // a variable's value may hold commas
	command.OnUsageError = func(_ context.Context, cmd *cli.Command, err error, _ bool) error {
		return fmt.Errorf("%w: see %s --help", err, cmd.FullName())
	}
	action := command.Action
	command.HideHelpCommand = action != nil // or it would swallow an argument called help
	command.Action = func(ctx context.Context, cmd *cli.Command) error {
		switch {
		case action == nil && cmd.Args().Present():
			return fmt.Errorf("there is no command %q: did you mean %s %s?", cmd.Args().First(), cmd.FullName(), cli.SuggestCommand(cmd.VisibleCommands(), cmd.Args().First()))
		case action == nil:
			return cli.ShowSubcommandHelp(cmd)
		case cmd.ArgsUsage == "" && cmd.Args().Present():
			return fmt.Errorf("%s takes no argument: name a config with -c", cmd.FullName())
		case cmd.ArgsUsage == "[PATH]" && cmd.Args().Present() && cmd.IsSet("config"):
			return fmt.Errorf("%s takes one path: give it with -c or without, but not both", cmd.FullName())
		case cmd.Args().Len() > 1 && !strings.Contains(cmd.ArgsUsage, "..."):
			return fmt.Errorf("too many arguments: the usage is %s %s", cmd.FullName(), cmd.ArgsUsage)
		}
		return action(ctx, cmd)
	}
	for _, sub := range command.Commands {
		makeStrict(sub)
	}
}

// sourceOrArgument lets the commands that work on files take the path without -c.
func sourceOrArgument(c *console, cmd *cli.Command) language.Source {
	source := c.source
	source.Path = cmp.Or(cmd.Args().First(), source.Path)
	return source
}

// listOf gives the words of a flag that may be repeated, or hold several with commas between.
func listOf(cmd *cli.Command, flag string) []string {
	return strings.FieldsFunc(strings.Join(cmd.StringSlice(flag), ","), func(r rune) bool { return r == ',' })
}
