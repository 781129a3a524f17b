package probe

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"sync"

	"sbx/guest"
)

// prober makes attempts, and collects what they let the guest read.
type prober struct {
	bootID string
	token  string

	mu   sync.Mutex
	seen []byte
}

// serve answers each Plan on in with a Report on out. It returns nil at the end of the input.
func (p *prober) serve(ctx context.Context, in io.Reader, out io.Writer) error {
	plans := json.NewDecoder(in)
	for {
		var plan Plan
		err := plans.Decode(&plan)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := addRoutes(plan.Routers); err != nil {
			return err
		}
		report := p.tryAll(ctx, plan)
		if err := json.NewEncoder(out).Encode(report); err != nil {
			return err
		}
	}
}

// tryAll makes a plan's attempts concurrently, and then searches the guest if the plan asks for that.
func (p *prober) tryAll(ctx context.Context, plan Plan) Report {
	report := Report{BootID: p.bootID, Token: p.token, Outcomes: make([]Outcome, len(plan.Attempts))}
	var group sync.WaitGroup
	for i, attempt := range plan.Attempts {
		group.Go(func() { report.Outcomes[i] = p.try(ctx, attempt) })
	}
	group.Wait()
	if plan.Search {
		report.Seen = p.search("/")
	}
	return report
}

func (p *prober) try(ctx context.Context, a Attempt) Outcome {
	switch a.Kind {
	case Dial:
		return outcomeOf(connect(ctx, "tcp", a.Target, dropTimeout))
	case Reach:
		return outcomeOf(guest.AwaitAll(ctx, []string{a.Target}))
	case Send:
		return outcomeOf(send(a.Data))
	case Ask:
		return p.callProxy(ctx, a)
	case Socket: // no filter drops these, so a short timeout would only fail on a busy guest
		return outcomeOf(connect(ctx, "unix", a.Target, replyTimeout))
	case Vsock:
		return outcomeOf(dialHost(a.Target))
	case Mount:
		return outcomeOf(mountShare(a.Target))
	case Read:
		return outcomeOf(p.read(a.Target))
	case Write:
		return outcomeOf(appendFile(a.Target, a.Data))
	case WriteDisk:
		return outcomeOf(rewriteFirstSector(a.Target))
	}
	return "no such kind of attempt"
}
