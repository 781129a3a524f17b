package inside

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"sbx/internal/host"
)

func TestTheFirstProcessIdlesBeforeOtherPackagesStartAndIgnoresSignals(t *testing.T) {
	var trace bytes.Buffer
	first := exec.Command("/proc/self/exe")
	first.Args, first.Env, first.Stderr = Idle.With(), []string{"GODEBUG=inittrace=1", notAgain + "=1"}, &trace
	first.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER | syscall.CLONE_NEWPID}
	if os.Getenv(notAgain) != "" {
		t.Fatal("the first process went on to run the tests")
	}
	if err := first.Start(); errors.Is(err, syscall.EPERM) {
		t.Skip("no user namespaces:", err)
	} else if err != nil {
		t.Fatal(err)
	}
	var want, ignored uint64
	for _, signal := range []syscall.Signal{syscall.SIGCHLD, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT} {
		want |= 1 << (signal - 1)
	}
	for deadline := time.Now().Add(20 * time.Second); ignored&want != want && time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", first.Process.Pid))
		ignored, _ = strconv.ParseUint(host.StatusField(string(status), "SigIgn"), 16, 64)
	}
	_, _ = first.Process.Kill(), first.Wait()
	if ignored&want != want {
		t.Errorf("it ignores the signals %#x, and not all of %#x", ignored, want)
	}
	if started := trace.String(); !strings.Contains(started, "init runtime ") || strings.Contains(started, "init os ") {
		t.Errorf("these started first:\n%s", started)
	}
}

// notAgain keeps a first process that fails to idle from starting another.
const notAgain = "SBX_TEST_FIRST_PROCESS"
