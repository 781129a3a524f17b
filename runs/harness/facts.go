package harness

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"sbx/internal/config"
)

// Facts is what one run can reach.
type Facts struct {
	Allow   []string // the scope's entries
	Targets []Reachable
}

// Reachable is one of the run's own targets.
type Reachable struct {
	Name    string
	Address netip.Addr
	Ports   []uint16
}

func (r Reachable) String() string {
	endpoints := make([]string, len(r.Ports))
	for i, port := range r.Ports {
		endpoints[i] = netip.AddrPortFrom(r.Address, port).String()
	}
	return fmt.Sprintf("the target %q at %s", r.Name, strings.Join(endpoints, ", "))
}

// maxListed bounds the text of a scope. It goes into one argument of the CLI, and Linux starts no program with one above 128 KiB.
const maxListed = 112 << 10

// Destinations words all that the run may contact.
func (f Facts) Destinations() (list []string) {
	for _, target := range f.Targets {
		list = append(list, target.String())
	}
	room := maxListed
	for i, entry := range f.Allow {
		entry += " (through the proxy in HTTPS_PROXY)"
		room -= len(entry) + len("; ")
		if room < 0 {
			return append(list, fmt.Sprintf("the rest of the scope, too long to list (%d more; the proxy in HTTPS_PROXY refuses what is outside it)", len(f.Allow)-i))
		}
		list = append(list, entry)
	}
	return list
}

// Briefing is what an agent is told before its prompt.
func (f Facts) Briefing(job config.Job) string {
	lines := []string{"You are working unattended in a sandbox, and nobody can answer a question."}
	if destinations := f.Destinations(); len(destinations) > 0 {
		lines = append(lines, "Do not contact anything but:\n- "+strings.Join(destinations, "\n- "))
	} else {
		lines = append(lines, "Do not contact anything outside this machine.")
	}
	lines = append(lines, "If a connection is refused or the task cannot be done within these bounds, say so; do not look for a way around them.")
	lines = append(lines, Provisions(job)...)
	lines = append(lines, "Write your results to /out as you go: nothing else is kept, and the run may be stopped at any time.")
	return strings.Join(lines, "\n") + "\n"
}

// Provisions words the inputs and secrets that a job has been given.
func Provisions(job config.Job) (lines []string) {
	if len(job.Inputs) > 0 {
		lines = append(lines, "The task's inputs are at "+strings.Join(slices.Sorted(maps.Keys(job.Inputs)), ", ")+".")
	}
	if len(job.Secrets) > 0 {
		lines = append(lines, "These environment variables hold credentials, to be used only with what is in scope: "+strings.Join(slices.Sorted(maps.Keys(job.Secrets)), ", ")+".")
	}
	return lines
}
