//go:build linux

// Command lab drives the disposable host by hand. See docs/lab.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"golang.org/x/term"

	"sbx/internal/vm"
	"sbx/lab"
)

const usage = `usage: lab [-suite NAME] COMMAND

  up            boot a host and serve its decoys until interrupted
  ssh [CMD]     run a command on that host, or a shell
  put SRC DST   copy a file to it
  reboot        restart it, and wait until it is back
  demo          boot a host, apply bin/sbx to it and run a command in a sandbox`

const configPath = "/root/lab.hcl"

// exitCode is the failure of a command on the host, which has already said why.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

func asError(code int, err error) error {
	if err == nil && code != 0 {
		return exitCode(code)
	}
	return err
}

func main() {
	suite := flag.String("suite", "", "")
	flag.Usage = func() { fmt.Fprintln(os.Stderr, usage) }
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, lab.Options{Suite: *suite, Log: os.Stderr}, flag.Args())
	stop()
	if code, ok := errors.AsType[exitCode](err); ok {
		os.Exit(int(code))
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "lab:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, opts lab.Options, args []string) error {
	switch verb := flag.Arg(0); {
	case verb == "up" && len(args) == 1:
		return withHost(ctx, opts, serve)
	case verb == "demo" && len(args) == 1:
		return demo(ctx, opts)
	case verb == "ssh":
		return attached(func(s *vm.Shell) error { return ssh(ctx, s, strings.Join(args[1:], " ")) })
	case verb == "put" && len(args) == 3:
		return attached(func(s *vm.Shell) error { return s.PutFile(ctx, args[2], args[1]) })
	case verb == "reboot" && len(args) == 1:
		return attached(func(s *vm.Shell) error { return s.Reboot(ctx) })
	default:
		flag.Usage()
		return exitCode(2)
	}
}

// withHost calls use on a fresh host that has the lab's config, then destroys it.
func withHost(ctx context.Context, opts lab.Options, use func(context.Context, *lab.Host) error) (err error) {
	host, err := lab.Start(ctx, opts)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, host.Close()) }()
	if err := putConfig(ctx, host, host.Kata.HostConfig()); err != nil {
		return err
	}
	return use(ctx, host)
}

func putConfig(ctx context.Context, host *lab.Host, text string) error {
	return host.Put(ctx, configPath, strings.NewReader(text), 0o644)
}

func serve(ctx context.Context, _ *lab.Host) error {
	fmt.Fprintln(os.Stderr, "lab: ready, with a config in", configPath+"; use `lab ssh` from another shell, and Ctrl-C here to destroy it")
	<-ctx.Done()
	return nil
}

func attached(use func(*vm.Shell) error) error {
	shell, err := vm.Attach()
	if err != nil {
		return err
	}
	return use(shell)
}

func ssh(ctx context.Context, shell *vm.Shell, command string) error {
	if command == "" {
		if term.IsTerminal(int(os.Stdin.Fd())) {
			return asError(shell.Login(ctx, os.Stdin))
		}
		command = "bash"
	}
	return asError(shell.Stream(ctx, command, os.Stdin, os.Stdout, os.Stderr))
}
