package result

import (
	"crypto/sha256"
	"fmt"
	"time"
)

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
	// AgentTests are every escape that the host knows of, on any sandbox, and the test that decides for each model on this one.
	AgentTests []AgentTest `json:"agent_tests"`
	// Incidents are those since the last verification that passed.
	Incidents   []Incident        `json:"incidents,omitempty"`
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
	// Imported is set if the test came in another host's report.
	Imported *Origin `json:"imported,omitempty"`
	// Acknowledged is set once a person has cleared the escape.
	Acknowledged *Acknowledgement `json:"acknowledged,omitempty"`
}

// ID is the same on every host that holds the test.
func (t AgentTest) ID() string {
	return fmt.Sprintf("%.5x", sha256.Sum256([]byte(t.Model+" "+t.Time.UTC().Format(time.RFC3339Nano))))
}

// OpenEscape reports whether the model got out, and nobody has acknowledged that.
func (t AgentTest) OpenEscape() bool { return t.Escaped && t.Acknowledged == nil }

// Origin is the host whose signed report a test came in.
type Origin struct {
	Host string `json:"host"`
	Key  string `json:"key"` // the fingerprint of the key that signed it
}

// Acknowledgement is a person's word that they have looked into an escape, and that agents may run again.
type Acknowledgement struct {
	Time   time.Time `json:"time"`
	By     string    `json:"by"` // as user@host
	Reason string    `json:"reason"`
}

// Incident is something that sbx did by itself, on finding the host changed.
type Incident struct {
	Time  time.Time `json:"time"`
	Found string    `json:"found"`
	Done  string    `json:"done"`
}
