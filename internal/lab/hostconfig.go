//go:build linux

package lab

import (
	"fmt"
	"strings"
	"time"
)

// HostConfig returns an sbx config that installs this Kata and fits the lab's host.
func (k Kata) HostConfig() string {
	return fmt.Sprintf(`kata {
  version = %q
  sha256  = %q
  source  = %q
  vcpus   = 1
  memory  = "512MiB"
}

agents {
  concurrent = 2
  memory     = "768MiB"
}

storage {
  size           = "8GiB"
  container_disk = "1GiB"
}
`, k.Version, k.SHA256, k.URL())
}

// VMBoundary returns the ids of the probes that only a real microVM passes.
func VMBoundary() []string { return []string{"escape.kernel", "escape.vmm"} }

// StandInWaivers returns blocks to append to HostConfig that waive VMBoundary for a week.
func StandInWaivers() string {
	var blocks strings.Builder
	for _, id := range VMBoundary() {
		fmt.Fprintf(&blocks, `
waiver %q {
  reason  = "The lab's stand-in for Kata starts no VM"
  expires = %q
}
`, id, time.Now().AddDate(0, 0, 7).Format(time.DateOnly))
	}
	return blocks.String()
}
