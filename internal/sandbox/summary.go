package sandbox

import "time"

// Summary is one line of sbx ps.
type Summary struct {
	ID      string    `json:"id"`
	Name    string    `json:"name"`
	State   State     `json:"state"`
	Created time.Time `json:"created"`
	Turns   int       `json:"turns"`
	CostUSD float64   `json:"cost_usd"`
	Denials int       `json:"denials"` // by the proxies and by the agent's classifier
	Record  string    `json:"record"`
	Result  *Result   `json:"result,omitempty"`
}

// Failed reports whether the run has ended badly, or has left something behind.
func (s Summary) Failed() bool {
	return s.Result != nil && (!s.Result.Succeeded() || s.Result.Leftovers != "")
}

// Summarise reads the record.
func (r Run) Summarise() (Summary, error) {
	spec, err := r.Spec()
	if err != nil {
		return Summary{}, err
	}
	summary := Summary{ID: r.ID, Name: spec.Name, State: r.State(), Created: spec.Created, Record: r.Dir}
	var result Result
	if summary.State == Ended {
		result, _, err = r.Result()
		summary.Result = &result
	} else {
		result.ProxyDenials = r.proxyDenials()
		result.Agent, _, err = progressFormat.ReadNow(r.Path(progressFile))
	}
	summary.Turns, summary.CostUSD, summary.Denials = result.Agent.Turns, result.Agent.CostUSD, result.Agent.Denials+result.ProxyDenials
	return summary, err
}
