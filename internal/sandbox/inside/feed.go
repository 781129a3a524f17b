package inside

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http/httputil"
	"os"
	"os/exec"
	"syscall"
)

// Framed is the stdin for the Feed verb. Once a process's stdin is closed, Kata's shim stops
// passing its output on. So the host never closes one, and marks the end of the input in the stream.
func Framed(input io.Reader) io.Reader {
	framed, sink := io.Pipe()
	go func() {
		chunks := httputil.NewChunkedWriter(sink)
		_, err := io.Copy(chunks, input)
		sink.CloseWithError(errors.Join(err, chunks.Close()))
	}()
	return framed
}

// feed runs a command on the input inside a Framed stream, and returns its exit code as a shell would.
func feed(command []string, framed io.Reader) int {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 127
	}
	go func() {
		_, _ = io.Copy(stdin, httputil.NewChunkedReader(bufio.NewReader(framed))) // a command need not read all of its input
		_ = stdin.Close()
	}()
	_ = cmd.Wait() // the state says how it ended
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal())
	}
	return cmd.ProcessState.ExitCode()
}
