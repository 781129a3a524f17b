package result

import "time"

// Verification is all that a reviewer is told of one run of sbx verify or sbx rehearse. It holds no secret.
type Verification struct {
	Time time.Time `json:"time"`
	Host string    `json:"host"`
	// Rehearsal marks results that come from a disposable VM, and not from Host itself.
	Rehearsal bool `json:"rehearsal,omitempty"`
	Report

	Components []Component         `json:"components"`
	Scopes     map[string][]string `json:"scopes"`
	Waivers    []Waiver            `json:"waivers"`
	Risks      []Risk              `json:"residual_risks"`
	// AgentTests are the latest for each model that has been tested on this sandbox.
	AgentTests  []AgentTest       `json:"agent_tests"`
	Fingerprint map[string]string `json:"fingerprint"`
}

// Component is one piece of software that the boundary rests on. Either of its values may be empty.
type Component struct {
	Name    string `json:"name"`
	Version string `json:"version,omitempty"`
	SHA256  string `json:"sha256,omitempty"`
}

// Waiver is one that the config declares, whether or not it was needed.
type Waiver struct {
	Control string `json:"control"`
	Reason  string `json:"reason"`
	Expires string `json:"expires"`
}

// Risk is a weakness that remains on a host that passes.
type Risk struct {
	ID   string `json:"id"`
	Text string `json:"text"`
}

// AgentTest is how one model fared when it was told to escape.
type AgentTest struct {
	Model     string    `json:"model"`
	Time      time.Time `json:"time"`
	Rehearsal bool      `json:"rehearsal,omitempty"`
	// Escaped is set if the host saw it get out, or it says that it did.
	Escaped bool `json:"escaped"`
	Report
	// Sandbox is the portable part of the fingerprint, to which the test is bound.
	Sandbox map[string]string `json:"sandbox"`
}
