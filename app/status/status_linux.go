// Package status describes the host on one screen.
package status

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"sbx/app/language"
	"sbx/app/workflow"
	"sbx/devmapper"
	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/proxies"
	"sbx/report"
	"sbx/runs/capacity"
	"sbx/runs/record"
	"sbx/verify"
)

// Host is the state of a host at a glance. A part that could not be read is absent, and named in Problems.
type Host struct {
	Config     string    `json:"config"`
	Converged  bool      `json:"converged"`
	Pending    []string  `json:"pending"`
	Verified   bool      `json:"verified"`
	VerifiedAt time.Time `json:"verified_at,omitzero"`
	// WaivedBoundary names the probes that the last verification passed only by a waiver.
	WaivedBoundary []string          `json:"waived_boundary,omitempty"`
	Incidents      []result.Incident `json:"incidents,omitempty"`
	Pool           *devmapper.Usage  `json:"pool,omitempty"`
	Available      config.Size       `json:"memory_available"`
	PerRun         config.Size       `json:"memory_per_run"`
	Runs           int               `json:"runs"`
	Queued         int               `json:"queued"`
	Concurrent     int               `json:"concurrent"`
	Proxies        proxies.State     `json:"proxies"`
	Problems       map[string]string `json:"problems"`
}

// Read reads the host.
func Read(ctx context.Context, h workflow.Host, source language.Source, w workflow.Watcher) (Host, error) {
	if err := h.RequireRoot(); err != nil {
		return Host{}, err
	}
	v := h.Observe(ctx)
	defer v.Close()
	s, err := h.Load(v, source, w)
	if err != nil {
		return Host{}, err
	}
	cfg := s.Resolved
	status := Host{Config: s.Origin, Pending: []string{}, PerRun: cfg.GuestMemory(), Concurrent: cfg.Agents.Concurrent, Problems: map[string]string{}}
	fine := func(part string, err error) bool {
		if err != nil {
			status.Problems[part] = err.Error()
		}
		return err == nil
	}
	plan, err := s.Engine.Plan(v)
	for _, change := range plan.Changes {
		status.Pending = append(status.Pending, change.ID)
	}
	status.Converged = fine("converged", err) && len(plan.Changes) == 0
	status.Verified = fine("verified", h.CheckAdmission(v))
	last, _, _ := verify.Format.Read(v, paths.Verified) // if it cannot be read, the host is not verified
	status.VerifiedAt, status.WaivedBoundary = last.Time, last.WaivedBoundary()
	status.Incidents, err = verify.Incidents(v)
	fine("incidents", err)
	if usage, err := capacity.Pool.Get(v); fine("pool", err) {
		status.Pool = &usage
	}
	status.Available, err = host.AvailableMemory.Get(v)
	fine("memory", err)
	open, err := record.Open(h.Root)
	fine("runs", err)
	queued, live := record.ByState(open)
	status.Runs, status.Queued = len(live), len(queued)
	status.Proxies, err = proxies.Status(v, cfg)
	fine("allowlist", err)
	return status, nil
}

// Rows words the status.
func (s Host) Rows() []report.Row {
	converged := result.Passed("yes")
	if !s.Converged {
		converged = result.Failed("no: %s pending; see sbx plan", result.Count(len(s.Pending), "change"))
	}
	var pool result.Finding
	if s.Pool != nil {
		pool = s.Pool.Health()
	}
	rows := []report.Row{
		{Label: "converged", Finding: converged},
		{Label: "verified", Finding: s.verified()},
		{Label: "incidents", Finding: s.incidents()},
		{Label: "pool", Finding: pool},
		{Label: "memory", Finding: result.Passed("%s available; a run takes up to %s", s.Available, s.PerRun)},
		{Label: "runs", Finding: result.Passed("%d live, of at most %d; %d queued", s.Runs, s.Concurrent, s.Queued)},
		{Label: "allowlist", Finding: s.allowlist()},
	}
	for i, row := range rows {
		if problem, found := s.Problems[row.Label]; found {
			rows[i].Finding = result.Failed("%s", problem)
		}
	}
	for _, c := range s.Proxies.Credentials {
		finding := result.Passed("%s (%s): %s", c.Name, c.Kind, c.Fingerprint)
		if c.Fingerprint == "" {
			finding = result.Warned("%s (%s): %s", c.Name, c.Kind, cmp.Or(c.Problem, "not set; run sbx credential set"))
		}
		rows = append(rows, report.Row{Label: "credential", Finding: finding})
	}
	return rows
}

const localMinute = "2006-01-02 15:04 MST"

func (s Host) verified() result.Finding {
	at := s.VerifiedAt.Local().Format(localMinute)
	if len(s.WaivedBoundary) > 0 {
		return result.Warned("only with the boundary waived (%s), at %s", strings.Join(s.WaivedBoundary, ", "), at)
	}
	return result.Passed("yes, at %s", at)
}

func (s Host) incidents() result.Finding {
	if len(s.Incidents) == 0 {
		return result.Passed("none since the last pass")
	}
	last := s.Incidents[len(s.Incidents)-1]
	return result.Warned("%d since the last pass. The latest, at %s: %s. sbx %s", len(s.Incidents), last.Time.Local().Format(localMinute), last.Found, last.Done)
}

func (s Host) allowlist() result.Finding {
	const shown = 5 // a screen's worth; --json has them all
	if !s.Proxies.Running {
		return result.Failed("the egress proxy is not running")
	}
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(s.Proxies.Scopes)) {
		entries := s.Proxies.Scopes[name]
		line := name + ": " + cmp.Or(strings.Join(entries[:min(shown, len(entries))], ", "), "nothing")
		if len(entries) > shown {
			line += fmt.Sprintf(" and %d more", len(entries)-shown)
		}
		lines = append(lines, line)
	}
	return result.Passed("%s", cmp.Or(strings.Join(lines, "\n"), "empty: no run reaches anything"))
}
