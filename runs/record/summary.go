package record

import (
	"os"
	"syscall"
	"time"

	"github.com/tidwall/gjson"
)

// Summary is one line of sbx ps.
type Summary struct {
	ID      string    `json:"id"`
	Name    string    `json:"name"`
	State   State     `json:"state"`
	Created time.Time `json:"created"`
	Turns   int       `json:"turns"`
	CostUSD *float64  `json:"cost_usd"` // nil while it is not known
	Denials int       `json:"denials"`  // by the proxies and by the agent's classifier
	Record  string    `json:"record"`
	Waiting *Wait     `json:"waiting,omitempty"`
	Result  *Result   `json:"result,omitempty"`
}

// Failed reports whether the run has ended, and as a failure.
func (s Summary) Failed() bool { return s.Result != nil && s.Result.Failed() }

// Summarise reads the record.
func (r Run) Summarise() (Summary, error) {
	name, created, err := r.title()
	if err != nil {
		return Summary{}, err
	}
	summary := Summary{ID: r.ID, Name: name, State: r.State(), Created: created, Record: r.Dir}
	var result Result
	if summary.State == Ended {
		result, _, err = r.Result()
		summary.Result = &result
	} else {
		result.ProxyDenials = r.ProxyDenials()
		result.Agent, _, err = ProgressFormat.ReadNow(r.Path(ProgressFile))
	}
	if summary.State == Running {
		summary.Waiting = r.Waiting()
	}
	summary.Turns, summary.CostUSD, summary.Denials = result.Agent.Turns, result.Agent.CostUSD, result.Agent.Denials+result.ProxyDenials
	return summary, err
}

// specHead is how much of a spec a listing reads. A prompt or a scope can make the whole a hundred times that.
const specHead = 8 << 10

// title reads the two fields that a spec starts with. Whatever looks amiss is left to Spec, which says what.
func (r Run) title() (name string, created time.Time, err error) {
	if head := r.readSpecHead(); len(head) == specHead || gjson.ValidBytes(head) {
		fields := gjson.GetManyBytes(head, "format", "version", "data.created", "data.name")
		isKnown := fields[0].Str == SpecFormat.Name && fields[1].Num == float64(SpecFormat.Version)
		if created, err = time.Parse(time.RFC3339Nano, fields[2].Str); err == nil && isKnown && fields[3].Str != "" {
			return fields[3].Str, created, nil
		}
	}
	spec, err := r.Spec()
	return spec.Name, spec.Created, err
}

func (r Run) readSpecHead() []byte {
	file, err := os.OpenFile(r.Path(SpecFile), os.O_RDONLY|syscall.O_NONBLOCK, 0) // a FIFO must not hang the open
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	head := make([]byte, specHead)
	n, _ := file.ReadAt(head, 0) // most end sooner
	return head[:n]
}

// FellShort is Failed, or stopped. A stop is no failure, but a script must not take its work for done.
func (s Summary) FellShort() bool { return s.Failed() || s.Result != nil && !s.Result.Succeeded() }
