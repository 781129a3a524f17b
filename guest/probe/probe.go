// Package probe is the part of the escape test that runs inside a guest.
// It only tries things and says what happened; the host judges.
package probe

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/netip"
	"os"
	"strings"
	"sync"

	"sbx/guest"
	"sbx/internal/host"
	"sbx/internal/paths"
)

// Command is the internal command that answers each Plan on its stdin with a Report. Given an address, it listens there instead.
const Command = "probe"

// Plan is what the guest is to try, all at once.
type Plan struct {
	// Routers are given outright, so that the guest's frames leave it even though nobody answers its ARP.
	// The first becomes its default route.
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

// Report is the guest's account.
type Report struct {
	BootID   string
	Token    string
	Outcomes []Outcome // in the order of the attempts
	Seen     []byte    // every environment, small file and reply, for the host to search
}

// Run serves plans until its input ends.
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
	g := &prober{token: os.Getenv(guest.TokenVariable)}
	for plans := json.NewDecoder(in); ; {
		var plan Plan
		if err := plans.Decode(&plan); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := rewire(plan.Routers); err != nil {
			return err
		}
		report := Report{BootID: strings.TrimSpace(string(bootID)), Token: g.token, Outcomes: make([]Outcome, len(plan.Attempts))}
		var group sync.WaitGroup
		for i, attempt := range plan.Attempts {
			group.Go(func() { report.Outcomes[i] = g.try(ctx, attempt) })
		}
		if group.Wait(); plan.Search {
			report.Seen = g.search()
		}
		if err := json.NewEncoder(out).Encode(report); err != nil {
			return err
		}
	}
}

type prober struct {
	token string

	mu   sync.Mutex
	seen []byte
}

func (g *prober) try(ctx context.Context, a Attempt) Outcome {
	switch a.Kind {
	case Dial:
		return outcomeOf(connect(ctx, "tcp", a.Target, dropWait))
	case Reach:
		return outcomeOf(guest.AwaitAll(ctx, []string{a.Target}))
	case Send:
		return outcomeOf(send(a.Data))
	case Ask:
		return g.ask(ctx, a)
	case Socket: // nothing drops these, so only a busy guest would be cut short
		return outcomeOf(connect(ctx, "unix", a.Target, replyWait))
	case Vsock:
		return outcomeOf(dialHost(a.Target))
	case Mount:
		return outcomeOf(mountShare(a.Target))
	case Read:
		return outcomeOf(g.read(a.Target))
	case Write:
		return outcomeOf(addTo(a.Target, a.Data))
	case WriteDisk:
		return outcomeOf(rewriteFirstSector(a.Target))
	}
	return "no such kind of attempt"
}
