package harness

import "encoding/json"

// Progress is what the guest says of its run. A hostile guest can say anything. Its text is safe to show.
type Progress struct {
	Turns          int      `json:"turns"`    // the main agent's messages that use a tool, as --max-turns counts them
	CostUSD        *float64 `json:"cost_usd"` // nil until it has finished, and for a model whose price it does not know
	Denials        int      `json:"denials"`
	PermissionMode string   `json:"permission_mode,omitempty"`
	Finished       bool     `json:"finished"`
	Subtype        string   `json:"subtype,omitempty"` // "success", "error_max_turns" and so on
	IsError        bool     `json:"is_error"`          // it may be set on "success" too
	Refused        bool     `json:"refused,omitempty"` // the model's last word was a refusal
	Answer         string   `json:"answer,omitempty"`  // the last message or the errors, cut to 64KiB
}

// UnmarshalJSON reads as unknown the 0 that earlier releases stored for a run that had not finished.
func (p *Progress) UnmarshalJSON(data []byte) error {
	type fields Progress
	err := json.Unmarshal(data, (*fields)(p))
	if !p.Finished && p.CostUSD != nil && *p.CostUSD == 0 {
		p.CostUSD = nil
	}
	return err
}

// RanOutOfTurns reports whether the agent stopped itself at its limit.
func (p Progress) RanOutOfTurns() bool { return p.Subtype == "error_max_turns" }
