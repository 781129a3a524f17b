//go:build linux

package lab

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"sbx/internal/config"
)

// Fit scales a config down to the lab's host, with room on each guest's disk for an image that is this large when packed.
func (h *Host) Fit(cfg config.Config, packedImage config.Size) config.Config {
	cfg.Kata.Source = h.Kata.URL()
	return withCPUWaived(scaled(cfg, packedImage))
}

// withCPUWaived replaces any waiver of the real host's CPU flaws. The VM's CPU is emulated, or hides its microcode.
func withCPUWaived(cfg config.Config) config.Config {
	waiver := config.Waiver{Control: "host.mitigations", Reason: "The CPU of a disposable VM says nothing of the host's", Expires: waiversEnd()}
	cfg.Waivers = slices.DeleteFunc(slices.Clone(cfg.Waivers), func(w config.Waiver) bool { return w.Control == waiver.Control })
	cfg.Waivers = append(cfg.Waivers, waiver)
	return cfg
}

func scaled(cfg config.Config, packedImage config.Size) config.Config {
	cfg.Kata.VCPUs, cfg.Kata.Memory = 1, 512*config.MiB
	cfg.Agents = config.Agents{Concurrent: 2, Memory: 768 * config.MiB}
	cfg.Docker = config.Docker{} // the lab's apt has one version of each package
	disk := config.GiB + 4*packedImage/config.MiB*config.MiB
	cfg.Storage = config.Storage{Size: min(8*disk, 24*config.GiB), ContainerDisk: min(disk, 12*config.GiB)}
	return cfg
}

// HostConfig returns an sbx config that installs this Kata and fits the lab's host, with a waiver if the release has a published flaw.
func (k Kata) HostConfig() string {
	c := scaled(config.Config{}, 0)
	return fmt.Sprintf(`kata {
  version = %q
  sha256  = %q
  source  = %q
  vcpus   = %d
  memory  = %q
}

agents {
  concurrent = %d
  memory     = %q
}

storage {
  size           = %q
  container_disk = %q
}
`, k.Version, k.SHA256, k.URL(), c.Kata.VCPUs, c.Kata.Memory, c.Agents.Concurrent, c.Agents.Memory, c.Storage.Size, c.Storage.ContainerDisk) + k.ReleaseWaivers()
}

// ReleaseWaivers returns the block that a release with a published flaw needs, or nothing.
// The reason names the version, as the finding does.
func (k Kata) ReleaseWaivers() string {
	if config.CompareVersions(k.Version, config.OldestSoundKata) >= 0 {
		return ""
	}
	return Waivers("The lab's build of Kata is "+k.Version, "kata.advisories")
}

// VMBoundary returns the ids of the probes that only a real microVM passes.
func VMBoundary() []string {
	return []string{"escape.kernel", "escape.vmm", "escape.vsock", "escape.writes"}
}

// StandInWaivers returns blocks to append to HostConfig that waive VMBoundary.
func StandInWaivers() string {
	return Waivers("The lab's stand-in for Kata starts no VM", VMBoundary()...)
}

// Waivers returns blocks that hold for a week.
func Waivers(reason string, ids ...string) string {
	var blocks strings.Builder
	for _, id := range ids {
		fmt.Fprintf(&blocks, "\nwaiver %q {\n  reason  = %q\n  expires = %q\n}\n", id, reason, waiversEnd())
	}
	return blocks.String()
}

// waiversEnd is fixed once, so that a config written again after midnight is the same config.
var waiversEnd = sync.OnceValue(func() string { return time.Now().AddDate(0, 0, 7).Format(time.DateOnly) })
