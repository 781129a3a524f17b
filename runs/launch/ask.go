package launch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"sbx/guest/early"
	"sbx/internal/docker"
	"sbx/internal/host"
	"sbx/runs/record"
)

var errCannotStart = errors.New("the guest cannot start a process")

// afterWorkload ends a guest's workload, and asks something of it as soon as it has room for a process. A workload
// may have taken every process id, or filled its memory with files in /dev/shm, which outlast it.
func afterWorkload(ctx context.Context, spec record.Spec, container string, request func() error) error {
	bounded, cancel := context.WithTimeout(ctx, guestTimeout)
	defer cancel()
	// If either fails, so does a request that needed it.
	_ = docker.Signal(bounded, container, early.EndWorkload)
	_ = docker.SetMemory(bounded, container, int64(spec.Host.Agents.Memory+spec.Host.Kata.Memory/2))
	for deadline := time.Now().Add(2 * guestTimeout); ; {
		err := request()
		if !errors.Is(err, errCannotStart) || time.Now().After(deadline) || host.Sleep(ctx, time.Second) != nil {
			return err
		}
	}
}

// ask runs a verb in a guest. Its complaint, if it fails, is the guest's own text.
func ask(ctx context.Context, container string, command []string, stdin io.Reader, stdout io.Writer) error {
	complaint := &Stderr{}
	code, err := docker.Exec(ctx, container, docker.Process{Command: command, Dir: "/"}, docker.Streams{Stdin: stdin, Stdout: stdout, Stderr: complaint})
	const cannotStart = 126 // Docker's code, and no verb's
	if err == nil && code == cannotStart {
		return errCannotStart
	} else if err == nil && code != 0 {
		err = complaint.asError(code)
	}
	return err
}

// Stderr keeps the start of what a guest writes to its standard error.
type Stderr struct{ text []byte }

func (c *Stderr) Write(p []byte) (int, error) {
	const room = 500
	c.text = append(c.text, p[:min(len(p), room-len(c.text))]...)
	return len(p), nil
}

func (c *Stderr) String() string { return string(c.text) }

func (c *Stderr) asError(code int) error {
	text := strings.TrimPrefix(strings.TrimSpace(c.String()), "Error: ")
	return fmt.Errorf("the guest says (code %d): %s", code, text)
}
