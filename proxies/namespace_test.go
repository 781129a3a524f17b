package proxies

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/vishvananda/netlink"
)

const isolatedVariable = "SBX_TEST_ISOLATED"

// isolate runs the test again in new network and mount namespaces, with only loopback
// and a clean environment. It returns true in there, and false once that run is over.
func isolate(t *testing.T, env ...string) bool {
	if os.Getenv(isolatedVariable) != "" {
		check(t, netlink.LinkSetUp(must(netlink.LinkByName("lo"))))
		return true
	}
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v")
	child.Env = append(env, isolatedVariable+"=1", "PATH=/usr/bin:/bin")
	child.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	if os.Geteuid() != 0 {
		child.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER
		child.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		child.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	output, err := child.CombinedOutput()
	if child.Process == nil && os.Geteuid() != 0 {
		t.Skipf("this user cannot make namespaces: %v", err)
	}
	if err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()) {
		t.Fatalf("%v\n%s", err, output)
	}
	t.Logf("%s", output)
	return false
}
