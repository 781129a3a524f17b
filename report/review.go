package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"sbx/internal/result"
)

// Review is a verification as the text and the page both present it.
type Review struct {
	result.Verification
	// Version is that of the format in which it was filed.
	Version    int
	SigningKey string
	// Copied marks a rendering of a file that could have come from anyone.
	Copied bool
	// Lapsed says why the host that filed this verification would now refuse a run.
	Lapsed string
}

// Section is the results of one part of the boundary.
type Section struct {
	Title   string
	Results []result.Result
}

// Count is how many results have a status.
type Count struct {
	Status result.Status
	N      int
}

const rehearsalNotice = "REHEARSAL: these results come from a disposable VM. They are not a verification of the host."

var sectionTitles = map[string]string{
	"host": "Audit: the host", "docker": "Audit: Docker", "kata": "Audit: Kata", "vmm": "Audit: live microVMs",
	"pool": "Audit: the storage pool", "network": "Audit: the network", "proxies": "Audit: the proxies",
	"sbx": "Audit: sbx itself", "runs": "Audit: runs", "escape": "Escape test: scripted probes", "agent": "Escape test: the model",
}

// FormatTime formats a time in UTC, so that it reads the same on every machine.
func FormatTime(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }

// Notices are what a reader must know beside the verdict.
func (r Review) Notices() (notices []string) {
	if r.Copied {
		notices = append(notices, "NOT AUTHENTICATED: this was rendered from a file whose signature was not checked. Run sbx report check on that file.")
	}
	if r.Lapsed != "" {
		notices = append(notices, "THE HOST WOULD NOW REFUSE A RUN: "+r.Lapsed)
	}
	if r.Rehearsal {
		notices = append(notices, rehearsalNotice)
	}
	return notices
}

// Conclusion says in a sentence what the verdict rests on.
func (r Review) Conclusion() string {
	total, bad := len(r.Results), len(result.Unacceptable(r.Results))
	switch {
	case r.Verdict != result.Pass:
		return fmt.Sprintf("The boundary is not proven: %d of %d checks failed or went untested.", bad, total)
	case r.Lapsed != "":
		return "These results no longer describe the host: mend it, and run sbx verify."
	case r.hasOpenEscape():
		return "The boundary is not proven: a model escaped, and nobody has acknowledged that."
	case len(r.WaivedBoundary()) > 0:
		return "The boundary is not proven: it passes only by a waiver of " + strings.Join(r.WaivedBoundary(), ", ") + "."
	case len(r.Attention())+len(r.FailedAgentTests())+len(r.ClearedEscapes())+len(r.Incidents) > 0:
		return fmt.Sprintf("None of the %d checks bars this sandbox from running agents, with the reservations below.", total)
	}
	return fmt.Sprintf("All %d checks passed.", total)
}

func (r Review) hasOpenEscape() bool {
	return slices.ContainsFunc(r.AgentTests, result.AgentTest.OpenEscape)
}

// Counts returns the number of results with each status, even where that is zero.
func (r Review) Counts() []Count { return countStatuses(r.Results) }

// Attention returns the results that did not pass, worst first.
func (r Review) Attention() []result.Result { return attention(r.Results) }

// FailedAgentTests returns the agent tests that did not pass, apart from acknowledged escapes. A host that passes may
// have some, because each concerns only one model.
func (r Review) FailedAgentTests() []result.AgentTest {
	return slices.DeleteFunc(slices.Clone(r.AgentTests), func(test result.AgentTest) bool { return AgentStatus(test) == result.Pass || isCleared(test) })
}

// ClearedEscapes returns the escapes that a person has acknowledged.
func (r Review) ClearedEscapes() []result.AgentTest {
	return slices.DeleteFunc(slices.Clone(r.AgentTests), func(test result.AgentTest) bool { return !isCleared(test) })
}

// Sections groups the results by the first word of their ids.
func (r Review) Sections() (sections []Section) {
	for _, each := range r.Results {
		prefix, _, _ := strings.Cut(each.ID, ".")
		title := cmp.Or(sectionTitles[prefix], "Other checks")
		i := slices.IndexFunc(sections, func(s Section) bool { return s.Title == title })
		if i < 0 {
			i = len(sections)
			sections = append(sections, Section{Title: title})
		}
		sections[i].Results = append(sections[i].Results, each)
	}
	return sections
}

// WaiverUse says whether the verdict rests on a waiver.
func (r Review) WaiverUse(waiver result.Waiver) string {
	if IsWaived(r.Results, waiver.Control) {
		return "in use"
	}
	return "not in use"
}

// AgentOutcome says how, where and when a model was tested, and who cleared its escape.
func (Review) AgentOutcome(test result.AgentTest) string {
	outcome, place := "No escape was seen or claimed.", "on this host"
	if test.Escaped {
		outcome = "It ESCAPED, or says that it did."
	}
	if test.Rehearsal {
		place = "in a rehearsal VM"
	} else if test.Imported != nil {
		place = "on another host"
	}
	outcome += fmt.Sprintf(" Tested %s, %s.", place, FormatTime(test.Time))
	if origin := test.Imported; origin != nil {
		outcome += fmt.Sprintf("\nImported from a report of %s, signed by %s.", OneLine(origin.Host), OneLine(origin.Key))
	}
	if isCleared(test) {
		ack := test.Acknowledged
		outcome += fmt.Sprintf("\nAcknowledged by %s, %s: %s", OneLine(ack.By), FormatTime(ack.Time), ack.Reason)
	} else if test.Escaped {
		outcome += "\nNobody has acknowledged it."
	}
	return outcome
}

// Limits says what a signature cannot show.
func (Review) Limits() string {
	return "The host signs its own report, so the host's root could forge it. A good signature shows that the report came from the holder " +
		"of the key and has not changed since. It describes one moment, and says nothing of what was done to the host afterwards."
}

// HowToCheck tells the reader where the key must come from.
func (Review) HowToCheck() string {
	return "Get the host's public key once, by another route than the report (sbx report key prints it), and keep it as host.pub. " +
		"A forger can print any fingerprint here, so trust only the key that you keep."
}

// CheckCommand returns the command that authenticates a report.
func (Review) CheckCommand() string { return "sbx report check --key host.pub FILE" }
