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

// When Kata's shim dies with a process still attached, Docker never ends that process's streams.
var errContainerStopped = errors.New("its container has stopped")

// lastOutput is how long what was already sent gets to arrive.
const lastOutput = 2 * time.Second

// stops waits, and reports whether the container did stop. If Docker itself goes away, so do its streams.
func stops(ctx context.Context, id string) bool {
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
		if stops(ctx, p.Container) && host.Sleep(ctx, lastOutput) == nil {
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
	for ; err == nil; err = host.Sleep(ctx, 50*time.Millisecond) {
		state, err := api().ExecInspect(ctx, p.ID, client.ExecInspectOptions{})
		if err != nil || !state.Running {
			return state.ExitCode, err
		}
	}
	return 0, cmp.Or(context.Cause(ctx), err)
}

// Resize tells the process's terminal its size.
func (p Prepared) Resize(ctx context.Context, columns, rows int) error {
	_, err := api().ExecResize(ctx, p.ID, client.ExecResizeOptions{Width: uint(columns), Height: uint(rows)})
	return err
}
