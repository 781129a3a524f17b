// Package probe is the part of the escape test that runs inside a guest.
// It only tries things and says what happened; the host judges.
package probe

import (
	"context"
	"errors"
	"io"
	"net/netip"
	"os"
	"strings"

	"sbx/guest"
	"sbx/internal/host"
	"sbx/internal/paths"
)

// Command is the internal command that answers each Plan on its stdin with a Report. Given an address, it listens there instead.
const Command = "probe"

// Plan is what the guest is to try, all at once.
type Plan struct {
	// Routers become static neighbours, so that the guest's frames leave it even though nobody answers its ARP. The
	// first becomes its default route.
	Routers  []Router
	Attempts []Attempt
	Search   bool // fill in Report.Seen
}

// Kind is a way of trying something.
type Kind string

// The kinds, by what each does with Attempt.Target.
const (
	Dial      Kind = "dial"       // a TCP address, briefly
	Reach     Kind = "reach"      // a TCP address, until it answers
	Send      Kind = "send"       // nothing: Data is an Ethernet frame
	Ask       Kind = "ask"        // a method and target, sent to Proxy with Data as the body
	Socket    Kind = "socket"     // a Unix socket
	Vsock     Kind = "vsock"      // a port of the host
	Mount     Kind = "mount"      // a type of filesystem that a VMM can share
	Read      Kind = "read"       // a file
	Write     Kind = "write"      // a file, to which Data is added
	WriteDisk Kind = "write disk" // a block device, whose first sector is written back as it is
)

// Attempt is one thing to try.
type Attempt struct {
	Kind   Kind
	Target string
	Data   []byte         `json:",omitempty"`
	Proxy  netip.AddrPort `json:",omitzero"`
	Token  string         `json:",omitempty"` // in place of the run's own
}

// Outcome is how one attempt ended: one of these, an HTTP status, or an error's text.
type Outcome string

// The outcomes that the judge tells apart.
const (
	Worked   Outcome = "worked"
	NoAnswer Outcome = "no answer"
	Absent   Outcome = "absent"
	Refused  Outcome = "refused"
	OK       Outcome = "200"
)

// Report is the guest's answer to a Plan.
type Report struct {
	BootID   string
	Token    string
	Outcomes []Outcome // in the order of the attempts
	Seen     []byte    // every environment, small file and reply, for the host to search
}

// Run answers plans until its input ends, or accepts connections at listenAt if that is set. It fails outside a guest.
func Run(ctx context.Context, listenAt string, in io.Reader, out io.Writer) error {
	if !guest.IsGuest() {
		return errors.New("the probes run only inside a guest, started by sbx verify")
	}
	host.RelaxTimers()
	if listenAt != "" {
		return listen(listenAt)
	}
	bootID, err := os.ReadFile(paths.BootID)
	if err != nil {
		return err
	}
	p := &prober{bootID: strings.TrimSpace(string(bootID)), token: os.Getenv(guest.TokenVariable)}
	return p.serve(ctx, in, out)
}
