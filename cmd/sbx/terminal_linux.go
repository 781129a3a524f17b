package main

import (
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/urfave/cli/v3"
	"golang.org/x/term"

	"sbx/app/submit"
	"sbx/report"
	"sbx/runs/record"
)

// attachFor is nil for a command that needs nobody to attend it.
func attachFor(cmd *cli.Command) (*record.Attach, error) {
	interactive, save := cmd.Bool("it"), cmd.String("save")
	switch {
	case !interactive && save == "":
		return nil, nil
	case cmd.Bool("detach"):
		return nil, errors.New("-it and --save need sbx run to stay: leave out --detach")
	case save != "":
		if err := submit.CheckImageName(save); err != nil {
			return nil, err
		}
	}
	return &record.Attach{Stdin: interactive, Save: save, TTY: interactive && !cmd.Bool("json") && report.IsTerminal(os.Stdin) && report.IsTerminal(os.Stdout)}, nil
}

func setUpFor(attach record.Attach, stdout, stderr io.Writer) submit.Terminal {
	var setUp submit.Terminal
	setUp.Streams.Stdout, setUp.Streams.Stderr = stdout, stderr
	if attach.Stdin {
		setUp.Streams.Stdin = os.Stdin
	}
	if attach.TTY {
		// The one place where a guest's escapes reach the terminal: a shell cannot work without them.
		setUp.Streams.Stdout, setUp.Lend = os.Stdout, lendTerminal
	}
	return setUp
}

func lendTerminal(resize func(columns, rows int) error) (restore func(), err error) {
	fd := int(os.Stdin.Fd())
	cooked, err := term.MakeRaw(fd)
	if err != nil {
		return nil, err
	}
	resized := make(chan os.Signal, 1)
	resized <- syscall.SIGWINCH
	signal.Notify(resized, syscall.SIGWINCH)
	go func() {
		for range resized {
			// At first the process has not started, and Docker refuses.
			for range 20 {
				if columns, rows, err := term.GetSize(fd); err != nil || resize(columns, rows) == nil {
					break
				}
				time.Sleep(500 * time.Millisecond)
			}
		}
	}()
	return func() {
		signal.Stop(resized)
		close(resized)
		_ = term.Restore(fd, cooked)
	}, nil
}
