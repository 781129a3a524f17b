//go:build linux

package vm

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
)

// checkMachine installs nothing: a rehearsal leaves the machine as it is.
func checkMachine() error {
	if os.Geteuid() != 0 || runtime.GOARCH != "amd64" {
		return errors.New("a disposable VM needs root on an amd64 machine")
	}
	var missing []string
	for _, need := range []struct{ program, debianPackage string }{
		{"apt-ftparchive", "apt-utils"}, {"mke2fs", "e2fsprogs"}, {"ip", "iproute2"}, {"mmdebstrap", "mmdebstrap"},
		{"qemu-system-x86_64", "qemu-system-x86"}, {"qemu-img", "qemu-utils"}, {"unshare", "util-linux"},
	} {
		if _, err := exec.LookPath(need.program); err != nil {
			missing = append(missing, need.debianPackage)
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("a disposable VM needs programs that this machine lacks: run apt-get install --no-install-recommends %s", strings.Join(missing, " "))
	}
	return nil
}
