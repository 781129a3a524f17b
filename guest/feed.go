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

// Framed returns input as the stdin for the Feed verb, with its end marked in the stream. The host cannot close stdin
// instead, because Kata's shim then stops passing on the process's output.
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

// WithEnvironment returns the stdin for the Work verb: the variables, and then input. Each variable ends with a NUL,
// and an empty one ends the list. This keeps their values out of requests to Docker, whose debug log would record them.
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

// feed runs a command with extra variables and an input. It returns the exit code as a shell would: 127 if the command
// cannot start, and 128 plus the number of a signal that ends it.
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
