package view

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"sbx/app/manage"
	"sbx/internal/archive"
	"sbx/report"
	"sbx/runs/record"
)

// Listing is what sbx ps shows.
func Listing(listing manage.Listing) Answer {
	return answer(listing, func(p Page) {
		p.runs(listing.Runs)
		if listing.Waiting != "" {
			p.Say("\nQueued runs wait: %s", listing.Waiting)
		}
	})
}

// Queued lists runs that nobody follows.
func Queued(runs []record.Summary) Answer {
	return answer(manage.Listing{Runs: runs}, func(p Page) {
		p.runs(runs)
		p.next("ps -a", "see how they do, failures first")
	})
}

// Changed shows that a run of a batch has a new state.
func (p Page) Changed(s record.Summary) { p.Say("%s  %-20s %s", s.ID, s.Name, stateOf(s)) }

// BatchEnded lists runs that were followed to their end.
func BatchEnded(runs []record.Summary) Answer {
	return answer(manage.Listing{Runs: runs}, func(p Page) {
		p.Say("")
		p.runs(runs)
		p.next("logs "+runs[0].ID, "read what it did")
	})
}

// CommandEnded has words only for a command that fell short.
func CommandEnded(run record.Summary) Answer {
	return answer(manage.Listing{Runs: []record.Summary{run}}, func(p Page) {
		if run.FellShort() {
			p.Say("Run %s: %s\nIts record is in %s.", run.ID, outcomeOf(run), run.Record)
		}
	})
}

// Stopped says how each run ended.
func Stopped(runs []record.Summary) Answer {
	return answer(manage.Listing{Runs: runs}, func(p Page) {
		for _, s := range runs {
			p.Say("%s  %s", s.ID, report.OneLine(outcomeOf(s)))
		}
	})
}

// CopiedOut says what a copy from a guest left out or renamed.
func CopiedOut(summary archive.Summary) Answer {
	return answer(summary, func(p Page) {
		for _, skipped := range summary.Skipped {
			p.Say("Left out %s", skipped)
		}
		for _, kept := range slices.Sorted(maps.Keys(summary.Renamed)) {
			p.Say("Kept %s as %s", summary.Renamed[kept], kept)
		}
		for _, link := range slices.Sorted(maps.Keys(summary.Links)) {
			p.Say("Left out %s: it is a link to %s", link, summary.Links[link])
		}
	})
}

func (p Page) runs(runs []record.Summary) {
	rows := make([][]string, len(runs))
	for i, s := range runs {
		cost := "-"
		if s.CostUSD != nil {
			cost = fmt.Sprintf("$%.2f", *s.CostUSD)
		}
		rows[i] = []string{s.ID, s.Name, age(time.Since(s.Created)), strconv.Itoa(s.Turns), cost, strconv.Itoa(s.Denials), stateOf(s)}
	}
	p.Table([]string{"ID", "NAME", "AGE", "TURNS", "COST", "DENIALS", "STATE"}, rows)
}

func age(d time.Duration) string {
	switch {
	case d < 2*time.Minute:
		return fmt.Sprintf("%.0fs", d.Seconds())
	case d < 2*time.Hour:
		return fmt.Sprintf("%.0fm", d.Minutes())
	case d < 48*time.Hour:
		return fmt.Sprintf("%.0fh", d.Hours())
	}
	return fmt.Sprintf("%.0fd", d.Hours()/24)
}

func stateOf(s record.Summary) string {
	switch {
	case s.Waiting != nil:
		return "waits for " + s.Waiting.String()
	case s.Result == nil:
		return string(s.State)
	case s.Failed():
		return fmt.Sprintf("FAILED %.100s", report.OneLine(outcomeOf(s)))
	case s.Result.ByPerson:
		return "stopped"
	}
	return "done"
}

func outcomeOf(s record.Summary) string {
	switch {
	case s.Result == nil:
		return string(s.State)
	case s.Result.Leftovers != "":
		return s.Result.String() + "; not cleared away: " + s.Result.Leftovers
	}
	return s.Result.String()
}
