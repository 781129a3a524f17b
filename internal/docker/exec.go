//go:build linux

package docker

import (
	"context"
	"io"
	"time"

	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/client"

	"sbx/internal/host"
)

// Process is a command to run in a container, as the container's own user.
type Process struct {
	Command        []string
	Env            []string // docker inspect does not show it
	Stdout, Stderr io.Writer
}

// Exec runs a process and returns its exit code. If ctx ends first, the process lives on.
func Exec(ctx context.Context, container string, p Process) (int, error) {
	created, err := api().ExecCreate(ctx, container, client.ExecCreateOptions{Cmd: p.Command, Env: p.Env, AttachStdout: true, AttachStderr: true})
	if err != nil {
		return 0, err
	}
	stream, err := api().ExecAttach(ctx, created.ID, client.ExecAttachOptions{})
	if err != nil {
		return 0, err
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, stream.Close)()
	if _, err := stdcopy.StdCopy(p.Stdout, p.Stderr, stream.Reader); err != nil {
		return 0, err
	}
	for {
		state, err := api().ExecInspect(ctx, created.ID, client.ExecInspectOptions{})
		if err != nil || !state.Running {
			return state.ExitCode, err
		}
		if err := host.Sleep(ctx, 50*time.Millisecond); err != nil {
			return 0, err
		}
	}
}
