package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"sbx/guest"
	"sbx/internal/archive"
	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/runs/inputs"
	"sbx/runs/record"
)

// liveGuest describes the guest of a run whose workload has started.
func (r Unit) liveGuest() (record.Launch, error) {
	launch, _, err := r.Launch()
	if state := r.State(); err == nil && state != record.Running {
		err = fmt.Errorf("run %s is %s, and not running", r.ID, state)
	}
	return launch, err
}

var errEnough = errors.New("the host has read all that it will")

// receive reads what a guest sends. This is the only way that files leave one. A guest that goes quiet is given up on.
func receive(ctx context.Context, container string, command []string, consume func(io.Reader) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(guestTimeout, func() { cancel(fmt.Errorf("the guest sent nothing for %s", config.Duration(guestTimeout))) })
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
	defer w.watchdog.Reset(guestTimeout)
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
func (r Unit) CopyOut(ctx context.Context, source, destination string) (archive.Summary, error) {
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
		container: launch.Container, command: guest.Send.With(source), decode: guest.Decompress, name: path.Base(source), limits: outLimits(spec),
	}.into(ctx, filepath.Clean(destination))
	damaged := r.checkDisks(ctx, launch)
	return summary, cmp.Or(damaged, err)
}

// CopyIn copies a file or a folder into a live run. Like an input, it may hold no credential.
func (r Unit) CopyIn(ctx context.Context, source, destination string) error {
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
		err := guest.Compress(sink, func(w io.Writer) error { return archive.Pack(w, source) })
		_ = sink.Close()
		if err != nil && !errors.Is(err, io.ErrClosedPipe) {
			cancel() // the guest would wait for the rest
		} else {
			err = nil
		}
		packed <- err
	}()
	err = ask(ctx, launch.Container, guest.Receive.With(destination, filepath.Base(source)), stream, io.Discard)
	_ = stream.Close()
	packErr := <-packed
	return cmp.Or(packErr, err)
}
