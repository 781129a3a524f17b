//go:build linux

package lab

import (
	"fmt"
	"strings"
	"time"

	"sbx/internal/config"
	"sbx/internal/vm"
)

// HostConfig returns an sbx config that installs this Kata and fits the lab's host, with a waiver if the release has a published flaw.
func (k Kata) HostConfig() string {
	c := vm.Scale(config.Config{}, 0)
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
		fmt.Fprintf(&blocks, "\nwaiver %q {\n  reason  = %q\n  expires = %q\n}\n", id, reason, WaiversEnd)
	}
	return blocks.String()
}

// WaiversEnd is the day on which the lab's waivers expire. It is fixed, so that a config written again after midnight is the same config.
var WaiversEnd = time.Now().AddDate(0, 0, 7).Format(time.DateOnly)
