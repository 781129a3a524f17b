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

	"sbx/internal/docker"
	"sbx/internal/host"
	"sbx/internal/sandbox/archive"
	"sbx/internal/sandbox/inputs"
	"sbx/internal/sandbox/inside"
	"sbx/internal/sandbox/inside/early"
)

// liveGuest describes the guest of a run whose workload has started.
func (r Run) liveGuest() (Launch, error) {
	launch, _, err := r.Launch()
	if state := r.State(); err == nil && state != Running {
		err = fmt.Errorf("run %s is %s, and not running", r.ID, state)
	}
	return launch, err
}

var errCannotStart = errors.New("the guest cannot start a process")

// afterWorkload ends a guest's workload, and asks something of it as soon as it has room for a process. A workload
// may have taken every process id, or filled its memory with files in /dev/shm, which outlast it.
func afterWorkload(ctx context.Context, spec Spec, container string, request func() error) error {
	patient, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	// If either fails, so does a request that needed it.
	_ = docker.Signal(patient, container, early.EndWorkload)
	_ = docker.SetMemory(patient, container, int64(spec.Host.Agents.Memory+spec.Host.Kata.Memory/2))
	for deadline := time.Now().Add(2 * patience); ; {
		err := request()
		if !errors.Is(err, errCannotStart) || time.Now().After(deadline) || host.Sleep(ctx, time.Second) != nil {
			return err
		}
	}
}

// ask runs a verb in a guest. Its complaint, if it fails, is the guest's own text.
func ask(ctx context.Context, container string, command []string, stdin io.Reader, stdout io.Writer) error {
	complaint := &Complaint{}
	code, err := docker.Exec(ctx, container, docker.Process{Command: command, Dir: "/"}, docker.Streams{Stdin: stdin, Stdout: stdout, Stderr: complaint})
	const cannotStart = 126 // Docker's code, and no verb's
	if err == nil && code == cannotStart {
		return errCannotStart
	} else if err == nil && code != 0 {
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
		return errors.New("the run was started by another release of sbx, whose guest cannot do this: its /out is still collected when it ends")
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

// download is one file or folder that a guest is asked to send.
type download struct {
	container string
	command   []string
	decode    func(io.Reader) io.Reader
	name      string
	limits    archive.Limits
	makeRoom  host.MakeRoom
}

// into unpacks what the guest sends in a folder of its own, and moves only the entry that was asked for to destination.
// What arrived before a failure is moved too.
func (d download) into(ctx context.Context, destination string) (summary archive.Summary, err error) {
	var staging string
	err = d.makeRoom.Retry(func() (err error) {
		staging, err = os.MkdirTemp(filepath.Dir(destination), ".sbx-")
		return err
	})
	if err != nil {
		return summary, err
	}
	defer func() { _ = os.RemoveAll(staging) }()
	var unpacked error
	err = receive(ctx, d.container, d.command, func(stream io.Reader) error {
		summary, unpacked = archive.Unpack(d.decode(stream), staging, d.limits, d.makeRoom)
		return unpacked
	})
	moved := unix.Renameat2(unix.AT_FDCWD, filepath.Join(staging, archive.SafeName(d.name)), unix.AT_FDCWD, destination, unix.RENAME_NOREPLACE)
	if errors.Is(moved, unix.ENOENT) {
		moved = fmt.Errorf("the guest sent no file or folder named %s", d.name)
	}
	return summary, cmp.Or(unpacked, err, moved)
}

// CopyOut copies a file or a folder out of a live run, as cp would, but never over anything.
func (r Run) CopyOut(ctx context.Context, source, destination string) (archive.Summary, error) {
	launch, err := r.liveGuest()
	if err != nil {
		return archive.Summary{}, err
	}
	spec, err := r.Spec()
	if err != nil {
		return archive.Summary{}, err
	}
	host.RelaxTimers()
	source = path.Join("/", source)
	if info, err := os.Stat(destination); err == nil && info.IsDir() {
		destination = filepath.Join(destination, archive.SafeName(path.Base(source)))
	}
	if _, err := os.Lstat(destination); err == nil {
		return archive.Summary{}, fmt.Errorf("%s exists, and nothing from a guest replaces a file: name another place", destination)
	}
	summary, err := download{
		container: launch.Container, command: inside.Send.With(source), decode: inside.Decompress, name: path.Base(source), limits: spec.outLimits(),
	}.into(ctx, filepath.Clean(destination))
	return summary, cmp.Or(r.checkDisks(ctx, launch), err)
}

// CopyIn copies a file or a folder into a live run. Like an input, it may hold no credential.
func (r Run) CopyIn(ctx context.Context, source, destination string) error {
	launch, err := r.liveGuest()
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
	err = ask(ctx, launch.Container, inside.Receive.With(destination, filepath.Base(source)), stream, io.Discard)
	_ = stream.Close()
	return cmp.Or(<-packed, err)
}
