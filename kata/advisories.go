package kata

import (
	"slices"

	"sbx/internal/config"
	"sbx/internal/control"
	"sbx/internal/docker"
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

// guestImageAdvisories only cause a warning. The guest's own image downloads nothing, because the host supplies each container's disk.
var guestImageAdvisories = []modules.Advisory{{ID: "the compromised certificate authorities in its guest image", Fixed: []string{"4.3.1"}}}

// oldestFirecracker returns the oldest Firecracker that a release of this version may ship. sbx does not run the binary to ask it.
func (r release) oldestFirecracker() string {
	if config.CompareVersions(r.Version, config.OldestSoundKata) < 0 {
		return "1.12.1"
	}
	return "1.17.0"
}

func (r release) checkAdvisories(*host.View) (result.Finding, error) {
	exposed := slices.Concat(
		modules.Unpatched("Kata", r.Version, kataAdvisories),
		modules.Unpatched("Firecracker", r.oldestFirecracker(), firecrackerAdvisories),
	)
	return control.Graded(exposed, modules.Unpatched("Kata", r.Version, guestImageAdvisories), "none that sbx knows of is open in Kata "+r.Version), nil
}

func (r release) checkVersion(*host.View) (result.Finding, error) {
	if config.CompareVersions(r.Version, config.OldestSoundKata) < 0 {
		return result.Warned("Kata %s ships Firecracker 1.12, which gets no more fixes", r.Version), nil
	}
	return result.Passed("Kata %s", r.Version), nil
}

// checkContainerd only warns, because older versions are known to work, and the escape test shows whether a guest boots.
func (r release) checkContainerd(v *host.View) (result.Finding, error) {
	minimum := "1.7"
	if config.CompareVersions(r.Version, "4.4.0") >= 0 {
		minimum = "2.3"
	} else if config.CompareVersions(r.Version, "4.3.0") >= 0 {
		minimum = "2.2"
	}
	containerd, err := docker.Containerd.Get(v)
	judge := result.Passed
	if config.CompareVersions(containerd.Version, minimum) < 0 {
		judge = result.Warned
	}
	return judge("containerd %s; Kata %s states %s or later", containerd.Version, r.Version, minimum), err
}
