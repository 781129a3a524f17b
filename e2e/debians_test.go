//go:build lab

package e2e

import (
	"testing"

	"sbx/internal/testkit"
)

// forky is the main scenario on containerd 2.
func forky(t *testing.T) {
	firstApply(t)
	contains(t, sh(t, "containerd --version"), " 2.")
	t.Run("command", runCommand)
	t.Run("destroy", destroy)
}

// bookworm is a Debian whose Docker is too old.
func bookworm(t *testing.T) {
	put(t, "/root/good.hcl", machine.Kata.HostConfig())
	before := sh(t, hostSummary)
	// Until apt has its lists, only the apply can find out.
	for _, command := range []string{"apply --auto-approve", "plan"} {
		refuses(t, "sbx "+command+" -c /root/good.hcl", "docker.io 20.10", "26.0.0 or later", "Debian 13")
	}
	testkit.Equal(t, "the host", sh(t, hostSummary), before)
}
