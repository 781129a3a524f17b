package hostcheck

import (
	"slices"

	"sbx/internal/control"
	"sbx/internal/docker"
	"sbx/internal/host"
	"sbx/internal/result"
	"sbx/modules"
)

var (
	dockerAdvisories = []modules.Advisory{
		{ID: "CVE-2024-41110", Fixed: []string{"26.1.5", "27.1.1"}},
		{ID: "CVE-2025-54388", Since: "28.2.0", Fixed: []string{"28.3.3"}},
		{ID: "CVE-2026-33997, CVE-2026-34040", Fixed: []string{"29.3.1"}},
		{ID: "CVE-2026-41567, CVE-2026-41568, CVE-2026-42306", Fixed: []string{"29.5.1"}},
		{ID: "CVE-2026-17106", Fixed: []string{"29.7.0"}},
	}
	containerdAdvisories = []modules.Advisory{
		{ID: "CVE-2025-47290", Since: "2.1.0", Fixed: []string{"2.1.1"}},
		{ID: "CVE-2024-25621, CVE-2025-64329", Fixed: []string{"1.7.29", "2.0.7", "2.1.5"}},
		{ID: "CVE-2026-46680", Fixed: []string{"1.7.32", "2.0.9", "2.1.8", "2.2.4", "2.3.1"}},
		{ID: "CVE-2026-47262, CVE-2026-53488", Fixed: []string{"1.7.33", "2.0.10", "2.1.9", "2.2.5", "2.3.2"}},
	}
	runcAdvisories = []modules.Advisory{
		{ID: "CVE-2024-21626", Fixed: []string{"1.1.12"}},
		{ID: "CVE-2025-31133, CVE-2025-52565, CVE-2025-52881", Fixed: []string{"1.2.8", "1.3.3", "1.4.0"}},
		{ID: "CVE-2026-41579", Fixed: []string{"1.3.6", "1.4.3"}},
	}
)

// checkAdvisories only warns, because distributions backport fixes without changing the version.
func checkAdvisories(v *host.View) (result.Finding, error) {
	daemon, err := docker.Info.Get(v)
	if err != nil {
		return result.Finding{}, err
	}
	containerd, err := docker.Containerd.Get(v)
	if err != nil {
		return result.Finding{}, err
	}
	runc, err := docker.RuncVersion.Get(v)
	if err != nil {
		return result.Finding{}, err
	}
	problems := slices.Concat(
		modules.Unpatched("Docker", daemon.Version, dockerAdvisories),
		modules.Unpatched("containerd", containerd.Version, containerdAdvisories),
		modules.Unpatched("runc", runc, runcAdvisories),
	)
	return control.WarnedIfAny(problems, "Docker "+daemon.Version+", containerd "+containerd.Version+", runc "+runc), nil
}
