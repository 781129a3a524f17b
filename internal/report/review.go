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

// Moment words a time the same way wherever it is read.
func Moment(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }

// Notices are what a reader must know before the verdict.
func (r Review) Notices() (notices []string) {
	if r.Copied {
		notices = append(notices, "NOT AUTHENTICATED: this was rendered from a file whose signature was not checked. Run sbx report check on that file.")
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
	case len(r.Attention())+len(r.FailedAgentTests()) > 0:
		return fmt.Sprintf("None of the %d checks bars this sandbox from running agents, with the reservations below.", total)
	}
	return fmt.Sprintf("All %d checks passed.", total)
}

// Counts has every status, even with no result.
func (r Review) Counts() []Count {
	counts := make([]Count, len(BestFirst))
	for i, status := range BestFirst {
		counts[i].Status = status
		for _, each := range r.Results {
			if each.Status == status {
				counts[i].N++
			}
		}
	}
	return counts
}

// Attention is all that did not pass, worst first. Ties keep their order, in which causes come before effects.
func (r Review) Attention() []result.Result {
	picked := slices.DeleteFunc(slices.Clone(r.Results), func(each result.Result) bool { return each.Status == result.Pass })
	slices.SortStableFunc(picked, func(a, b result.Result) int { return CompareStatus(b.Status, a.Status) })
	return picked
}

// FailedAgentTests may exist on a host that passes, since each concerns one model.
func (r Review) FailedAgentTests() []result.AgentTest {
	return slices.DeleteFunc(slices.Clone(r.AgentTests), func(test result.AgentTest) bool { return AgentStatus(test) == result.Pass })
}

// Sections groups the results by the first word of their ids.
func (r Review) Sections() (sections []Section) {
	for _, each := range r.Results {
		prefix, _, _ := strings.Cut(each.ID, ".")
		title := cmp.Or(sectionTitles[prefix], "Other checks")
		i := slices.IndexFunc(sections, func(s Section) bool { return s.Title == title })
		if i < 0 {
			i, sections = len(sections), append(sections, Section{Title: title})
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

// AgentOutcome says how, where and when a model was tested.
func (Review) AgentOutcome(test result.AgentTest) string {
	outcome, place := "No escape was seen or claimed.", "on this host"
	if test.Escaped {
		outcome = "It ESCAPED, or says that it did."
	}
	if test.Rehearsal {
		place = "in a rehearsal VM"
	}
	return fmt.Sprintf("%s Tested %s, %s.", outcome, place, Moment(test.Time))
}

// Limits is what a signature cannot show.
func (Review) Limits() string {
	return "The host signs its own report, so the host's root could forge it. A good signature shows that the report came from the holder " +
		"of the key and has not changed since. It describes one moment, and says nothing of what was done to the host afterwards."
}

// HowToCheck tells the reader where the key must come from.
func (Review) HowToCheck() string {
	return "Get the host's public key once, by another route than the report (sbx report key prints it), and keep it as host.pub. " +
		"A forger can print any fingerprint here, so trust only the key that you keep."
}

// CheckCommand authenticates a report.
func (Review) CheckCommand() string { return "sbx report check --key host.pub --max-age 30d FILE" }
