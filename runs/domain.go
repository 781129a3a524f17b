// Package runs is the launcher as a domain: its units on the host, and the controls of what it has started.
package runs

import (
	"slices"
	"strings"

	"sbx/internal/control"
	"sbx/internal/engine"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/modules"
	"sbx/runs/launch"
	"sbx/runs/vmm"
)

// The internal commands of the launcher's own units.
const (
	DispatchCommand = "dispatch"
	PruneCommand    = "prune"
	DriftCommand    = "audit"
)

// Domain is what the launcher needs on the host. No process of it runs while no run is open.
func Domain() modules.Domain {
	service := func(name, description, kind, command string) modules.Unit {
		return modules.Unit{Name: name, OnDemand: true, Content: "[Unit]\nDescription=" + description + "\nAfter=" + strings.Join(launch.AfterDaemons, " ") +
			"\nStartLimitIntervalSec=0\n\n[Service]\n" + kind + "\nExecStart=" + paths.Binary + " internal " + command + "\n"}
	}
	units := []modules.Unit{
		service("sbx-dispatch.service", "sbx dispatcher of queued runs", "Type=exec\nRestart=on-failure\nRestartSec=5", DispatchCommand),
		{Name: "sbx-dispatch.path", WantedBy: []string{"multi-user.target"},
			Content: "[Unit]\nDescription=sbx watch for open runs\n\n[Path]\nDirectoryNotEmpty=" + paths.OpenRuns + "\n"},
		service("sbx-prune.service", "sbx removal of old run records", "Type=oneshot", PruneCommand),
		{Name: "sbx-prune.timer", WantedBy: []string{"timers.target"},
			Content: "[Unit]\nDescription=sbx daily removal of old run records\n\n[Timer]\nOnCalendar=daily\nPersistent=yes\n"},
		service("sbx-audit.service", "sbx audit for drift", "Type=oneshot\nNice=10", DriftCommand),
		{Name: "sbx-audit.timer", WantedBy: []string{"timers.target"},
			Content: "[Unit]\nDescription=sbx half-hourly audit\n\n[Timer]\nOnActiveSec=30min\nOnUnitActiveSec=30min\n"},
	}
	domain := modules.Domain{Tools: []modules.Tool{{Program: "busybox", Package: "busybox-static"}}}
	for _, unit := range units {
		domain.Resources = append(domain.Resources, unit.Resource(engine.Proxies))
		if !unit.OnDemand {
			domain.Services = append(domain.Services, engine.Service{Unit: unit.Name, Stage: engine.Proxies})
		}
	}
	domain.Controls = []control.Control{{
		ID: "runs.units", Expected: "queued runs are started, lost ones cleared away, old records removed and the host audited every half hour",
		Reason: "Without them a run that lost its supervisor would keep its guest, and drift would go unseen until the next launch.",
		Remedy: control.RemedyApply, Check: control.Converged("the dispatcher and both timers are in place", domain.Resources...),
	}}
	// Last, so that a teardown ends the runs while the dispatcher and the proxies are still there.
	domain.Resources = append(domain.Resources, engine.Resource{ID: "runs", Stage: engine.Proxies, Teardown: planNoRuns})
	domain.Controls = slices.Concat(domain.Controls, bridgeControls(), vmm.Controls(), []control.Control{orphanControl})
	domain.Risks = []result.Risk{
		{ID: "risk.disk_at_boot", Text: "Docker keeps a guest's disk mounted on the host while the guest boots, before any workload runs."},
		{ID: "risk.contention", Text: "A guest's disk and network have no rate limit, so one run can slow the others and the proxies."},
		{ID: "risk.hung_vmm", Text: "A VMM that hangs is killed only when its run reaches its time limit, or is stopped."},
	}
	return domain
}
