//go:build lab

package e2e

import (
	"testing"

	"sbx/internal/testkit"
)

// oddDisks hides the installed release under other filesystems, so that apply has to install it there.
func oddDisks(t *testing.T) {
	const releases, apply = "/opt/kata-releases", "sbx apply --auto-approve --skip-verify"
	sh(t, "mount -t tmpfs -o size=100k,mode=755 small "+releases)
	refuses(t, apply, "is full", "as it was")
	testkit.Equal(t, "left on the full disk", sh(t, "ls -A "+releases+"; umount "+releases), "")

	// ramfs has no immutable flag. The boot unit has to make the mounts again.
	sh(t, "mount -t ramfs -o mode=755 flagless "+releases+"; "+apply)
	refuses(t, "echo >>"+guestKernel, "Read-only")
	sh(t, "umount "+guestKernel+"; systemctl restart sbx-kata; sbx audit; umount -R "+releases+"; sbx plan --detailed-exitcode")
}

func interruptCost(t *testing.T) {
	sh(t, `docker run -d --rm --name theirs shell sleep 3000; `+needsRestart)
	refuses(t, "sbx apply --auto-approve", "1 running container", "--accept interrupt")
	testkit.Equal(t, "their container", sh(t, "docker inspect -f '{{.State.Running}}' theirs; docker rm -f theirs >/dev/null"), "true")
	sh(t, "sbx apply --auto-approve --skip-verify")
}
