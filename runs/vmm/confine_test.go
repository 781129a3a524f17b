package vmm

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/testkit"
	"sbx/runs/record"
)

func TestAContainerWithNoVirtualMachineIsNotConfined(t *testing.T) {
	run, err := record.Create(paths.Root(t.TempDir()), record.Spec{})
	testkit.Must(t, err)
	_, _, err = Confine(run, "c", "")
	testkit.Fails(t, err, "cgroup.procs")
	testkit.Append(t, run.Cgroup()+"/docker-c.scope/cgroup.procs", fmt.Sprintln(os.Getpid()))
	pid, problems, err := Confine(run, "c", "")
	testkit.Must(t, err)
	testkit.Equal(t, "the VMM", pid, 0)
	testkit.Equal(t, "the problems", strings.Join(problems, "; "), record.NoVMM)
}

func TestADiskThatDockerHasNotMountedIsNotTakenForReleased(t *testing.T) {
	_, err := ReleaseDisk("no-such-container")
	testkit.Fails(t, err, "is not where Docker mounts one")
}

func TestOnlyASocketForAPortIsAVsockListener(t *testing.T) {
	container, v := strings.Repeat("a", 64), host.SeededView()
	root := jail(container) + "/root"
	host.Folders.Seed(v, root, []string{"kata.hvsock", "kata.hvsock_22", "vmlinux"}, nil)
	listeners, err := VsockListeners(v, container)
	testkit.Must(t, err)
	testkit.Equal(t, "the listeners", strings.Join(listeners, " "), root+"/kata.hvsock_22")
}
