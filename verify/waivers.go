package verify

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"sbx/internal/config"
	"sbx/internal/control"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
)

// acceptance is what a waiver accepts: the finding of the first verification under that very block, even if that was a pass.
type acceptance struct {
	config.Waiver
	Seen time.Time `json:"seen"`
	result.Finding
}

var acceptanceFormat = host.Format[[]acceptance]{Name: "list of waived findings", Version: 1}

// waivers are those of a config, at one moment.
type waivers struct {
	cfg      config.Config
	now      time.Time
	accepted []acceptance
	// unreadable leaves it unknown what any of them accepts, so none does.
	unreadable error
}

func (s Store) readWaivers(v *host.View, cfg config.Config) waivers {
	w := waivers{cfg: cfg, now: s.Now()}
	if len(cfg.Waivers) > 0 {
		w.accepted, _, w.unreadable = acceptanceFormat.Read(v, s.Root.Join(paths.Waived))
	}
	return w
}

func (w waivers) acceptance(waiver config.Waiver) (acceptance, bool) {
	if i := slices.IndexFunc(w.accepted, func(a acceptance) bool { return a.Waiver == waiver }); i >= 0 {
		return w.accepted[i], true
	}
	return acceptance{}, false
}

// bound ties each waiver that is new to what was found. What was not tested ties none: nobody knows what they would be accepting.
func (w waivers) bound(results []result.Result) waivers {
	w.accepted = slices.Clone(w.accepted)
	for _, r := range results {
		waiver, inForce := w.cfg.Waiver(r.ID, w.now)
		if _, known := w.acceptance(waiver); inForce && !known && r.Status != result.Untested {
			w.accepted = append(w.accepted, acceptance{waiver, w.now.UTC(), r.Finding})
		}
	}
	return w
}

// BindWaivers waives a verification's results, and stores what each new waiver was seen to cover.
func (s Store) BindWaivers(ctx context.Context, cfg config.Config, results []result.Result, controls []control.Control) ([]result.Result, error) {
	unlock, err := lockRecords(ctx, s.Root.Join(paths.RecordsLock))
	if err != nil {
		return results, err
	}
	defer unlock()
	v := host.NewView(ctx)
	defer v.Close()
	before := s.readWaivers(v, cfg)
	after := before.bound(results)
	if before.unreadable == nil && len(after.accepted) > len(before.accepted) {
		err = acceptanceFormat.Write(s.Root.Join(paths.Waived), after.accepted)
	}
	return after.apply(results, controls), err
}

func (w waivers) apply(results []result.Result, controls []control.Control) []result.Result {
	results = slices.Clone(results)
	for i, r := range results {
		// These name amounts, addresses and containers that differ each time.
		varies := result.ProbesBoundary(r.ID) || slices.ContainsFunc(controls, func(c control.Control) bool { return c.ID == r.ID && c.Capacity })
		results[i].Finding = w.cover(r, varies)
	}
	return results
}

// cover lets a waiver that no verification has met yet accept any weakness. No run is admitted before one has.
func (w waivers) cover(r result.Result, varies bool) result.Finding {
	waiver, inForce := w.cfg.Waiver(r.ID, w.now)
	if !inForce || r.Status != result.Fail && r.Status != result.Warn {
		return r.Finding
	}
	if w.unreadable != nil {
		r.Found += fmt.Sprintf(" (its waiver cannot be used: %v)", w.unreadable)
		return r.Finding
	}
	if seen, known := w.acceptance(waiver); known && !seen.covers(r.Finding, varies) {
		r.Found += fmt.Sprintf(" (its waiver does not cover this: %s. To accept this, change the waiver's reason or date, and apply)", seen)
		return r.Finding
	}
	return result.Finding{Status: result.Waived, Found: r.Found + " (waived until " + waiver.Expires + ": " + waiver.Reason + ")"}
}

func (a acceptance) String() string {
	if a.Status == result.Pass {
		return "it was not needed on " + a.Seen.Format(time.DateOnly)
	}
	return fmt.Sprintf("on %s it accepted %q", a.Seen.Format(time.DateOnly), a.Found)
}

var wordWithDigit = regexp.MustCompile(`\S*\d\S*`)

// covers holds if the finding is no graver, and has no problem that this one lacked.
func (a acceptance) covers(now result.Finding, varies bool) bool {
	gist := func(f result.Finding) (problems []string) {
		for _, problem := range f.Problems() {
			if varies && !strings.HasPrefix(problem, "and ") { // the count of those that were left out has to be the same
				problem = wordWithDigit.ReplaceAllString(problem, "#")
			}
			problems = append(problems, problem)
		}
		return problems
	}
	seen := gist(a.Finding)
	isNew := func(problem string) bool { return !slices.Contains(seen, problem) }
	return (a.Status == result.Fail || a.Status == now.Status) && !slices.ContainsFunc(gist(now), isNew)
}

// requireBound fails if a waiver is in force that no verification has met: it would accept anything.
func (w waivers) requireBound() error {
	for _, waiver := range w.cfg.Waivers {
		if _, known := w.acceptance(waiver); !known && waiver.HoldsAt(w.now) && waiver.Control != result.ModelsProbe {
			return cmp.Or(w.unreadable, fmt.Errorf("no verification has seen what the waiver for %s accepts", waiver.Control))
		}
	}
	return nil
}

// AcceptedVMProblems lists what may be wrong with a guest's microVM at its launch: only what escape.vmm found, and its waiver accepted.
func (s Store) AcceptedVMProblems(v *host.View, cfg config.Config) []string {
	w := s.readWaivers(v, cfg)
	waiver, inForce := cfg.Waiver(vmmProbe, w.now)
	if seen, known := w.acceptance(waiver); inForce && known && seen.Status == result.Fail {
		return seen.Problems()
	}
	return nil
}
