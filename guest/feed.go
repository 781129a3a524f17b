package guest

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http/httputil"
	"os"
	"os/exec"
	"strings"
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

func unframed(framed io.Reader) io.Reader { return httputil.NewChunkedReader(bufio.NewReader(framed)) }

// WithEnvironment is the stdin for the Work verb. Variables that come this way are in no request
// to Docker, whose debug log keeps those. Each ends with a NUL, and an empty one ends the list.
func WithEnvironment(env []string, input io.Reader) io.Reader {
	var list bytes.Buffer
	for _, variable := range env {
		list.WriteString(variable + "\x00")
	}
	list.WriteByte(0)
	return Framed(io.MultiReader(&list, input))
}

func readEnvironment(input *bufio.Reader) (env []string, err error) {
	for {
		variable, err := input.ReadString(0)
		if err != nil {
			return nil, fmt.Errorf("read the environment: %w", err)
		}
		if variable == "\x00" {
			return env, nil
		}
		env = append(env, strings.TrimSuffix(variable, "\x00"))
	}
}

// feed runs a command with more variables on an input, and returns its exit code as a shell would.
func feed(command, env []string, input io.Reader) int {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env = append(os.Environ(), env...)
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
		_, _ = io.Copy(stdin, input) // a command need not read all of its input
		_ = stdin.Close()
	}()
	_ = cmd.Wait() // the state says how it ended
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal())
	}
	return cmd.ProcessState.ExitCode()
}
