package kata

import (
	"slices"

	"sbx/internal/config"
	"sbx/internal/control"
	"sbx/internal/host"
	"sbx/internal/result"
	"sbx/modules"
)

// These leave out flaws in parts that sbx does not use: runtime-rs, virtio-fs, pmem, PCI and agent policies.
var (
	kataAdvisories = []modules.Advisory{
		{ID: "CVE-2026-24054", Fixed: []string{"3.26.0"}},
		{ID: "CVE-2026-50540", Fixed: []string{"4.0.0"}},
	}
	firecrackerAdvisories = []modules.Advisory{{ID: "CVE-2026-1386", Fixed: []string{"1.13.2", "1.14.1"}}}
)

// guestImageAdvisories only warn: nothing in a guest's own image fetches anything, since the host brings each container's disk.
var guestImageAdvisories = []modules.Advisory{{ID: "the compromised certificate authorities in its guest image", Fixed: []string{"4.3.1"}}}

// oldestFirecracker is the oldest that a release of this version ships. Only running the binary would say more.
func (r release) oldestFirecracker() string {
	if config.CompareVersions(r.Version, config.OldestSoundKata) < 0 {
		return "1.12.1"
	}
	return "1.17.0"
}

func (r release) checkAdvisories(*host.View) (result.Finding, error) {
	exposed := slices.Concat(
		modules.Advised("Kata", r.Version, kataAdvisories),
		modules.Advised("Firecracker", r.oldestFirecracker(), firecrackerAdvisories),
	)
	return control.Graded(exposed, modules.Advised("Kata", r.Version, guestImageAdvisories), "none that sbx knows of is open in Kata "+r.Version), nil
}

var risks = []result.Risk{
	{ID: "risk.root_vmm", Text: "Kata starts the jailer, and so Firecracker, as root. The jail, its namespaces and seccomp confine it; a user id does not."},
	{ID: "risk.go_runtime", Text: "Kata runs Firecracker only through its Go runtime, which upstream has deprecated."},
	{ID: "risk.advisories", Text: "sbx knows only the advisories that were published before it was built, and cannot see a distribution's backports."},
}
