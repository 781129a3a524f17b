// Package guest is the part of the launcher that runs inside a guest, so that an image needs no tools of its own. The
// guest can replace it, so the host trusts nothing that it sends.
package guest

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	_ "sbx/guest/early" // does Idle and Killable
	"sbx/internal/archive"
	"sbx/internal/host"
)

// The paths that sbx has in every guest.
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
	Idle     Verb = "idle"      // run as the first process, and wait
	Killable Verb = "mortal"    // exec a command that the OOM killer may kill, with a normal limit on open files
	Feed     Verb = "feed"      // run a command on a Framed stdin
	Work     Verb = "work"      // as Feed, on a stdin made by WithEnvironment
	Await    Verb = "await"     // wait until each address accepts a connection
	Collect  Verb = "collect"   // end the workload, then send Out
	Send     Verb = "send"      // write a path to stdout as a compressed tar
	Receive  Verb = "receive"   // unpack a compressed tar from stdin at a path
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

// Run carries out the verb that args name. It fails outside a guest.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout io.Writer) error {
	// Some verbs kill every process, so none may run on a host.
	if !IsGuest() || len(args) == 0 {
		return errors.New("this command runs only inside a guest")
	}
	if verb := Verb(args[0]); verb != Feed && verb != Work { // the command that they start would inherit the timer slack
		host.RelaxTimers()
	}
	return Verb(args[0]).run(ctx, args[1:], stdin, stdout)
}

func (v Verb) run(ctx context.Context, args []string, stdin io.Reader, out io.Writer) error {
	switch {
	case v == Feed && len(args) > 0:
		code := feed(args, nil, unframed(stdin))
		os.Exit(code)
	case v == Work && len(args) > 0:
		input := bufio.NewReader(unframed(stdin))
		env, err := readEnvironment(input)
		if err != nil {
			return err
		}
		code := feed(args, env, input)
		os.Exit(code)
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
		return unpackTo(args[1], args[0], func(dir string) error { return archive.UnpackTrusted(Decompress(stdin), dir) })
	}
	return fmt.Errorf("there is no verb %q with %d arguments", v, len(args))
}

// endWorkload kills every process except the first and this one, so that no file changes while it is packed.
func endWorkload() { _ = syscall.Kill(-1, syscall.SIGKILL) }
