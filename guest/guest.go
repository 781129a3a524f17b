// Package guest is the launcher's part in a guest, so that an image needs no tools of its own.
// The guest can replace it: the host trusts nothing that it sends.
package guest

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	_ "sbx/guest/early" // does Idle and Mortal
	"sbx/internal/archive"
	"sbx/internal/config"
	"sbx/internal/host"
)

// The places that sbx has in every guest.
const (
	Binary = "/.sbx/sbx"
	Out    = "/out"
)

// The variables that tell a workload of its run.
const (
	RunVariable   = "SBX_RUN"
	TokenVariable = "SBX_TOKEN"
)

// Command is the internal command whose first argument is a Verb.
const Command = "guest"

// Verb is one thing that the host can ask of a guest.
type Verb string

// The verbs. A run outlives an upgrade of sbx, so what a verb sends or takes never changes under its name.
const (
	Idle     Verb = "idle"      // be the first process, and do nothing
	Mortal   Verb = "mortal"    // become a command that the kernel may kill for memory, with a usual limit on open files
	Feed     Verb = "feed"      // run a command on a Framed stdin
	Work     Verb = "work"      // Feed, on a stdin that is WithEnvironment
	Await    Verb = "await"     // until each address answers
	Collect  Verb = "collect"   // end the workload, then send Out
	Send     Verb = "send"      // a path, compressed
	Receive  Verb = "receive"   // into a path, compressed
	PackRoot Verb = "pack-root" // end the workload, then send every file
)

// With gives the command line of a verb.
func (v Verb) With(args ...string) []string {
	return append([]string{Binary, "internal", Command, string(v)}, args...)
}

// IsGuest reports whether this program is the copy in a guest.
func IsGuest() bool {
	self, err := os.Executable()
	return err == nil && self == Binary
}

// Run does one verb.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout io.Writer) error {
	// Some verbs kill every process.
	if !IsGuest() || len(args) == 0 {
		return errors.New("this command runs only inside a guest")
	}
	if verb := Verb(args[0]); verb != Feed && verb != Work { // its command would inherit that
		host.RelaxTimers()
	}
	return Verb(args[0]).run(ctx, args[1:], stdin, stdout)
}

func (v Verb) run(ctx context.Context, args []string, stdin io.Reader, out io.Writer) error {
	switch {
	case v == Feed && len(args) > 0:
		os.Exit(feed(args, nil, unframed(stdin)))
	case v == Work && len(args) > 0:
		input := bufio.NewReader(unframed(stdin))
		env, err := readEnvironment(input)
		if err != nil {
			return err
		}
		os.Exit(feed(args, env, input))
	case v == Await:
		return AwaitAll(ctx, args)
	case v == Collect:
		endWorkload()
		return archive.PackResults(out, Out)
	case v == PackRoot:
		endWorkload()
		return archive.PackRoot(out, filepath.Dir(Binary))
	case v == Send && len(args) == 1:
		return Compress(out, func(w io.Writer) error { return archive.Pack(w, args[0]) })
	case v == Receive && len(args) == 2:
		return place(args[1], args[0], func(dir string) error { return archive.UnpackTrusted(Decompress(stdin), dir) })
	}
	return fmt.Errorf("there is no verb %q with %d arguments", v, len(args))
}

// endWorkload kills all but the first process and this one, so that files hold still.
func endWorkload() { _ = syscall.Kill(-1, syscall.SIGKILL) }

// place copies as cp does: into a folder that exists, and otherwise under the destination's own name.
// unpack writes one entry, called name, into the folder that it is given.
func place(name, destination string, unpack func(dir string) error) error {
	if info, err := os.Stat(destination); err == nil && info.IsDir() || strings.HasSuffix(destination, "/") {
		return unpack(destination)
	}
	staging, err := os.MkdirTemp(filepath.Dir(destination), ".sbx-cp-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(staging) }()
	if err := unpack(staging); err != nil {
		return err
	}
	return os.Rename(filepath.Join(staging, name), destination)
}

// targetPatience is how long a target gets to start listening.
const targetPatience = 3 * time.Minute

// AwaitAll waits until each address accepts a connection.
func AwaitAll(ctx context.Context, addresses []string) error {
	ctx, cancel := context.WithTimeout(ctx, targetPatience)
	defer cancel()
	for _, address := range addresses {
		for {
			conn, err := (&net.Dialer{Timeout: 5 * time.Second}).DialContext(ctx, "tcp", address)
			if err == nil {
				_ = conn.Close()
				break
			}
			if host.Sleep(ctx, 250*time.Millisecond) != nil {
				return fmt.Errorf("%s did not answer within %s: %w", address, config.Duration(targetPatience), err)
			}
		}
	}
	return nil
}
