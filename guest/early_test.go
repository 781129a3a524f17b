package guest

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

	"sbx/guest/early"
	"sbx/internal/host"
)

func TestTheFirstProcessIdlesBeforeOtherPackagesStartAndHeedsOneSignal(t *testing.T) {
	var trace bytes.Buffer
	first := exec.Command("/proc/self/exe")
	first.Args, first.Env, first.Stderr = Idle.With(), []string{"GODEBUG=inittrace=1", notAgain + "=1"}, &trace
	first.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER | syscall.CLONE_NEWPID,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}}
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
	endsTheWorkload(t, first.Process)
	_ = first.Process.Kill()
	_ = first.Wait()
	if ignored&want != want {
		t.Errorf("it ignores the signals %#x, and not all of %#x", ignored, want)
	}
	if started := trace.String(); !strings.Contains(started, "init runtime ") || strings.Contains(started, "init os ") {
		t.Errorf("these started first:\n%s", started)
	}
}

// notAgain keeps a first process that fails to idle from starting another.
const notAgain = "SBX_TEST_FIRST_PROCESS"

// endsTheWorkload puts a process beside the first, and has that one kill it.
func endsTheWorkload(t *testing.T, first *os.Process) {
	t.Helper()
	workload := exec.Command("nsenter", "--target", strconv.Itoa(first.Pid), "--user", "--pid", "--preserve-credentials", "sh", "-c", "echo up; exec sleep 30")
	up, err := workload.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := workload.Start(); err != nil {
		t.Fatal(err)
	}
	if _, err := up.Read(make([]byte, 1)); err != nil {
		t.Errorf("the workload did not start: %v", err)
	}
	if err := first.Signal(early.EndWorkload); err != nil {
		t.Error(err)
	}
	if err := workload.Wait(); err == nil || err.Error() != "signal: killed" {
		t.Errorf("the workload ended with %v", err)
	}
	if status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", first.Pid)); strings.HasPrefix(host.StatusField(string(status), "State"), "Z") {
		t.Error("the first process ended too")
	}
}

func TestAMortalCommandGetsAUsualLimitOnOpenFiles(t *testing.T) {
	var own syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &own); err != nil {
		t.Fatal(err)
	}
	self, _ := os.Executable()
	// The first is as near to systemd's billion as this machine allows, and the second is what a guest's first process has.
	for _, c := range []struct{ soft, hard uint64 }{{own.Max, own.Max}, {1024, 4096}} {
		script := fmt.Sprintf(`ulimit -Sn %d; ulimit -Hn %d; exec -a "$@"`, c.soft, c.hard)
		cmd := exec.Command("bash", append([]string{"-c", script, "bash", Binary, self}, Killable.With("/bin/sh", "-c", "ulimit -Sn; ulimit -Hn")[1:]...)...)
		cmd.Env = []string{notAgain + "=1"}
		if out, _ := cmd.CombinedOutput(); string(out) != fmt.Sprintf("%d\n%d\n", min(65536, c.hard), min(524288, c.hard)) {
			t.Errorf("from %d and %d: %.100q", c.soft, c.hard, out)
		}
	}
}

func TestAMortalCommandIsRunAsAShellWouldRunIt(t *testing.T) {
	long := strings.Repeat("x", 9000)
	for _, c := range []struct {
		command []string
		want    string
		code    int
	}{
		{[]string{"cat", "/proc/self/oom_score_adj"}, "0\n", 0},
		{[]string{"/bin/sh", "-c", `printf '%s|' "$@" "$KEPT"; exit 3`, "sh", "", "a b", long, ""}, "|a b|" + long + "||yes|", 3},
		{[]string{"no-such-program"}, "sbx: cannot run no-such-program: no such file or directory\n", 127},
		{[]string{"passwd"}, "sbx: cannot run passwd: permission denied\n", 127},
	} {
		// A score that is too high stands in for the one that is too low, which needs a privilege.
		script := `echo 7 >/proc/self/oom_score_adj; PATH=$1; shift; exec -a "$@"`
		path := "/nowhere:/etc/passwd:" + os.Getenv("PATH")
		if c.command[0] == "passwd" {
			path = "/etc"
		}
		self, _ := os.Executable()
		cmd := exec.Command("bash", append([]string{"-c", script, "bash", path, Binary, self}, Killable.With(c.command...)[1:]...)...)
		cmd.Env = []string{"KEPT=yes", notAgain + "=1", "PATH="}
		if os.Getenv(notAgain) != "" {
			t.Fatal("the verb went on to run the tests")
		}
		if out, _ := cmd.CombinedOutput(); string(out) != c.want || cmd.ProcessState.ExitCode() != c.code {
			t.Errorf("%.40q: code %d, %.100q", c.command, cmd.ProcessState.ExitCode(), out)
		}
	}
}
