//go:build linux

package docker

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"sbx/internal/host"
)

// Process is a command to run in a container, as the container's own user.
type Process struct {
	Command []string
	Env     []string // docker inspect does not show it
	Dir     string   // the image's, if empty
	Stdin   bool
	TTY     bool
}

// Streams are a process's standard streams. With a TTY, Stdout gets everything.
// The process never sees the end of Stdin: under Kata, closing it would cut off the output.
type Streams struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Prepared is a process that starts when someone attaches to it.
type Prepared struct {
	ID        string `json:"id"`
	Container string `json:"container,omitempty"`
	TTY       bool   `json:"tty,omitempty"`
}

// Prepare hands a process to Docker without starting it.
func Prepare(ctx context.Context, container string, p Process) (Prepared, error) {
	created, err := api().ExecCreate(ctx, container, client.ExecCreateOptions{
		Cmd: p.Command, Env: p.Env, WorkingDir: p.Dir, TTY: p.TTY, AttachStdin: p.Stdin, AttachStdout: true, AttachStderr: true,
	})
	return Prepared{created.ID, container, p.TTY}, err
}

// Exec runs a process and returns its exit code. If ctx ends first, the process lives on.
func Exec(ctx context.Context, container string, p Process, streams Streams) (int, error) {
	p.Stdin = streams.Stdin != nil
	prepared, err := Prepare(ctx, container, p)
	if err != nil {
		return 0, err
	}
	return prepared.Attach(ctx, streams)
}

// errContainerStopped ends an attachment whose container has stopped. If Kata's shim dies, Docker never closes the streams of an attached process.
var errContainerStopped = errors.New("its container has stopped")

// outputGracePeriod is how long Attach waits for remaining output after the container has stopped.
const outputGracePeriod = 2 * time.Second

// waitForStop blocks until the container has stopped or is gone, and then returns true. It returns false if ctx ends or Docker
// goes away, in which case the streams close by themselves.
func waitForStop(ctx context.Context, id string) bool {
	wait := api().ContainerWait(ctx, id, client.ContainerWaitOptions{Condition: container.WaitConditionNotRunning})
	select {
	case <-wait.Result:
		return true
	case err := <-wait.Error:
		return errdefs.IsNotFound(err)
	}
}

// Attach starts the process and returns its exit code.
func (p Prepared) Attach(ctx context.Context, streams Streams) (int, error) {
	conn, err := api().ExecAttach(ctx, p.ID, client.ExecAttachOptions{TTY: p.TTY})
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		if waitForStop(ctx, p.Container) && host.Sleep(ctx, outputGracePeriod) == nil {
			cancel(errContainerStopped)
		}
	}()
	defer context.AfterFunc(ctx, conn.Close)()
	if streams.Stdin != nil {
		go func() { _, _ = io.Copy(conn.Conn, streams.Stdin) }() // a process need not read all of its input
	}
	if p.TTY {
		_, err = io.Copy(streams.Stdout, conn.Reader)
	} else {
		_, err = stdcopy.StdCopy(streams.Stdout, streams.Stderr, conn.Reader)
	}
	// The streams can end a moment before Docker knows the exit code.
	for err == nil {
		state, inspectErr := api().ExecInspect(ctx, p.ID, client.ExecInspectOptions{})
		if inspectErr != nil || !state.Running {
			return state.ExitCode, inspectErr
		}
		err = host.Sleep(ctx, 50*time.Millisecond)
	}
	return 0, cmp.Or(context.Cause(ctx), err)
}

// Resize tells the process's terminal its size.
func (p Prepared) Resize(ctx context.Context, columns, rows int) error {
	_, err := api().ExecResize(ctx, p.ID, client.ExecResizeOptions{Width: uint(columns), Height: uint(rows)})
	return err
}
