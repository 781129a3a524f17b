package proxies

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

const isolatedVariable = "SBX_TEST_ISOLATED"

func isIsolated() bool { return os.Getenv(isolatedVariable) != "" }

// isolated is the test binary in new network and mount namespaces, with only loopback and only the tests' own variables.
func isolated(args ...string) *exec.Cmd {
	child := exec.Command(os.Args[0], args...)
	child.Env = []string{isolatedVariable + "=1", "PATH=/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"}
	for _, name := range []string{claudeVariable, litellmVariable, profileVariable} {
		child.Env = append(child.Env, name+"="+os.Getenv(name))
	}
	child.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	if uid, gid := os.Geteuid(), os.Getegid(); uid != 0 {
		child.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER
		child.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		child.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
		child.SysProcAttr.AmbientCaps = []uintptr{unix.CAP_NET_ADMIN}
	}
	return child
}

// isolate runs the test again in isolation. It returns true in there, and false once that run is over.
func isolate(t *testing.T) bool {
	if isIsolated() {
		return true
	}
	output, err := isolated("-test.run=^"+t.Name()+"$", "-test.v").CombinedOutput()
	if err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()) {
		t.Fatalf("in its own namespaces: %v\n%s", err, output)
	}
	t.Logf("%s", output)
	return false
}
