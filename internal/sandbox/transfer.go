package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"sbx/internal/config"
	"sbx/internal/docker"
	"sbx/internal/host"
	"sbx/internal/sandbox/archive"
	"sbx/internal/sandbox/inputs"
	"sbx/internal/sandbox/inside"
)

// outLimits bound what one stream from a guest may put on the host's disk.
var outLimits = archive.Limits{Bytes: int64(config.GiB), Entries: 100_000}

// container names the guest of a run whose workload has started.
func (r Run) container() (string, error) {
	launch, _, err := r.Launch()
	if state := r.State(); err == nil && state != Running {
		err = fmt.Errorf("run %s is %s, and not running", r.ID, state)
	}
	return launch.Container, err
}

// ask runs a verb in a guest. Its complaint, if it fails, is the guest's own text.
func ask(ctx context.Context, container string, command []string, stdin io.Reader, stdout io.Writer) error {
	complaint := &Complaint{}
	code, err := docker.Exec(ctx, container, docker.Process{Command: command, Dir: "/"}, docker.Streams{Stdin: stdin, Stdout: stdout, Stderr: complaint})
	if err == nil && code != 0 {
		err = complaint.asError(code)
	}
	return err
}

// Complaint keeps the start of what a guest writes to its standard error.
type Complaint struct{ text []byte }

func (c *Complaint) Write(p []byte) (int, error) {
	const room = 500
	c.text = append(c.text, p[:min(len(p), room-len(c.text))]...)
	return len(p), nil
}

func (c *Complaint) String() string { return string(c.text) }

func (c *Complaint) asError(code int) error {
	text := strings.TrimPrefix(strings.TrimSpace(c.String()), "Error: ")
	if strings.HasPrefix(text, inside.NoSuchVerb) {
		return errors.New("the run was queued by another release of sbx, whose guest cannot do this: its /out is still collected when it ends")
	}
	return fmt.Errorf("the guest says (code %d): %s", code, text)
}

var errEnough = errors.New("the host has read all that it will")

// receive reads what a guest sends. This is the only way that files leave one. A guest that goes quiet is given up on.
func receive(ctx context.Context, container string, command []string, consume func(io.Reader) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(patience, func() { cancel(fmt.Errorf("the guest sent nothing for %s", patience)) })
	defer watchdog.Stop()
	source, sink := io.Pipe()
	sent := make(chan error, 1)
	go func() {
		err := ask(ctx, container, command, nil, watched{sink, watchdog})
		sink.CloseWithError(err)
		sent <- err
	}()
	err := consume(source)
	if _, rest := io.CopyN(io.Discard, source, 64<<10); rest == nil { // more than an archive's padding
		cancel(errEnough)
	}
	_ = source.Close()
	if failure := <-sent; !errors.Is(context.Cause(ctx), errEnough) && failure != nil {
		return cmp.Or(context.Cause(ctx), failure)
	}
	return err
}

type watched struct {
	out      io.Writer
	watchdog *time.Timer
}

func (w watched) Write(p []byte) (int, error) {
	w.watchdog.Stop()
	defer w.watchdog.Reset(patience)
	return w.out.Write(p)
}

// fetch unpacks what a guest sends in a folder of its own, and moves only the entry that was asked for to destination.
func fetch(ctx context.Context, container string, command []string, decode func(io.Reader) io.Reader, name, destination string) (summary archive.Summary, err error) {
	staging, err := os.MkdirTemp(filepath.Dir(destination), ".sbx-")
	if err != nil {
		return summary, err
	}
	defer func() { _ = os.RemoveAll(staging) }()
	err = receive(ctx, container, command, func(stream io.Reader) (err error) {
		summary, err = archive.Unpack(decode(stream), staging, outLimits)
		return err
	})
	moved := unix.Renameat2(unix.AT_FDCWD, filepath.Join(staging, name), unix.AT_FDCWD, destination, unix.RENAME_NOREPLACE)
	if errors.Is(moved, unix.ENOENT) {
		moved = fmt.Errorf("the guest sent no file or folder named %s", name)
	}
	return summary, cmp.Or(err, moved)
}

// CopyOut copies a file or a folder out of a live run, as cp would, but never over anything.
func (r Run) CopyOut(ctx context.Context, source, destination string) (archive.Summary, error) {
	container, err := r.container()
	if err != nil {
		return archive.Summary{}, err
	}
	host.RelaxTimers()
	source = path.Join("/", source)
	if info, err := os.Stat(destination); err == nil && info.IsDir() {
		destination = filepath.Join(destination, path.Base(source))
	}
	if _, err := os.Lstat(destination); err == nil {
		return archive.Summary{}, fmt.Errorf("%s exists, and nothing from a guest replaces a file: name another place", destination)
	}
	return fetch(ctx, container, inside.Send.With(source), inside.Decompress, path.Base(source), filepath.Clean(destination))
}

// CopyIn copies a file or a folder into a live run. Like an input, it may hold no credential.
func (r Run) CopyIn(ctx context.Context, source, destination string) error {
	container, err := r.container()
	if err != nil {
		return err
	}
	if source, err = filepath.Abs(source); err != nil {
		return err
	}
	host.RelaxTimers()
	if err := inputs.Check(source); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, sink := io.Pipe()
	packed := make(chan error, 1)
	go func() {
		err := inside.Compress(sink, func(w io.Writer) error { return archive.Pack(w, source) })
		if _ = sink.Close(); err != nil && !errors.Is(err, io.ErrClosedPipe) {
			cancel() // the guest would wait for the rest
		} else {
			err = nil
		}
		packed <- err
	}()
	err = ask(ctx, container, inside.Receive.With(destination, filepath.Base(source)), stream, io.Discard)
	_ = stream.Close()
	return cmp.Or(<-packed, err)
}

// Save keeps a live run's files as an image, with the settings of the image that it started from.
func (r Run) Save(ctx context.Context, name string) error {
	container, err := r.container()
	if err != nil {
		return err
	}
	spec, err := r.Spec()
	if err != nil {
		return err
	}
	var base docker.Image
	if spec.Baked[0] != "" {
		if base, err = docker.InspectImage(ctx, spec.Baked[0]); err != nil {
			return err
		}
	}
	limits := archive.Limits{Bytes: int64(spec.Host.Storage.ContainerDisk), Entries: 2_000_000}
	return docker.Derive(ctx, docker.Derivation{Name: name, Base: base.ID, Replace: true, Layer: func(layer io.Writer) error {
		return receive(ctx, container, inside.PackRoot.With(), func(stream io.Reader) error { return archive.SanitiseLayer(layer, stream, limits) })
	}})
}
