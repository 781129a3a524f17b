package rehearse

import (
	"bytes"
	"context"
	"errors"
	"io"

	"sbx/report"
)

// vmShell runs commands in a rehearsal's VM. All that comes back is hostile.
type vmShell interface {
	Stream(ctx context.Context, command string, stdin io.Reader, stdout, stderr io.Writer) (int, error)
}

// maxShown is how many bytes of one command's output reach the terminal.
const maxShown = 4 << 20

// showCommand passes a command's output on, less its hints at a next step, and returns its exit code.
func showCommand(ctx context.Context, vm vmShell, command string, stdin io.Reader, progress io.Writer) (int, error) {
	printable := report.PrintableStream(progress)
	defer func() { _ = printable.Close() }() // a terminal that has gone changes no verdict
	shown := &cappedWriter{out: printable, room: maxShown, onFull: func() { _, _ = io.WriteString(printable, "\n[the rest of the VM's output is left out]\n") }}
	return vm.Stream(ctx, "{ "+command+"; } 2>&1 | grep -a --line-buffered -v '^Next: '; exit ${PIPESTATUS[0]}", stdin, shown, io.Discard)
}

var errTooLong = errors.New("it is too long")

// readCommand returns a command's output, or with an error as much of it as came. It hangs up on more than limit bytes.
func readCommand(ctx context.Context, vm vmShell, command string, limit int) ([]byte, error) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	var output bytes.Buffer
	capped := &cappedWriter{out: &output, room: limit, onFull: hangUp}
	_, err := vm.Stream(ctx, command, nil, capped, io.Discard)
	if capped.isFull {
		err = errTooLong
	}
	return output.Bytes(), err
}

// cappedWriter drops what it has no room for. It never fails, since that would stall the command in the VM.
type cappedWriter struct {
	out    io.Writer
	room   int
	onFull func()
	isFull bool
}

func (w *cappedWriter) Write(p []byte) (int, error) {
	if w.isFull {
		return len(p), nil
	}
	kept := p[:min(len(p), w.room)]
	_, _ = w.out.Write(kept)
	w.room -= len(kept)
	w.isFull = len(kept) < len(p)
	if w.isFull {
		w.onFull()
	}
	return len(p), nil
}
