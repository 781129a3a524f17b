package vmm

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sbx/internal/testkit"
)

func relink(t *testing.T, path, target string) {
	t.Helper()
	testkit.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	testkit.Must(t, os.RemoveAll(path))
	testkit.Must(t, os.Symlink(target, path))
}

func addThread(t *testing.T, proc, name, seccomp string) {
	t.Helper()
	testkit.Append(t, filepath.Join(proc, "task", name, "status"), "Name:\t"+name+"\nNoNewPrivs:\t1\nSeccomp:\t"+seccomp+"\nSeccomp_filters:\t2\n")
}

// confinedVMM lays out what /proc shows of a VMM with nothing wrong.
func confinedVMM(t *testing.T) (proc, jail string) {
	t.Helper()
	proc, jail = t.TempDir(), t.TempDir()
	testkit.Must(t, os.Mkdir(jail+"/root", 0o700))
	relink(t, proc+"/root", jail+"/root")
	relink(t, proc+"/ns/mnt", "mnt:[1]")
	relink(t, proc+"/ns/net", "net:[2]")
	testkit.Append(t, proc+"/cmdline", "/firecracker\x00--config-file\x00/fcConfig.json\x00")
	addThread(t, proc, "firecracker", "2")
	addThread(t, proc, "kvm-nx-lpage-re", "0")
	return proc, jail
}

func TestEachGapInAVMMsConfinementIsNamed(t *testing.T) {
	share := func(namespace string) func(string) {
		return func(proc string) {
			own, err := os.Readlink("/proc/self/ns/" + namespace)
			testkit.Must(t, err)
			relink(t, proc+"/ns/"+namespace, own)
		}
	}
	for want, spoil := range map[string]func(proc string){
		"":                               func(string) {},
		"the VMM's root is not its jail": func(proc string) { relink(t, proc+"/root", t.TempDir()) },
		"the VMM shares the host's mnt namespace":          share("mnt"),
		"the VMM shares the host's net namespace":          share("net"),
		"the VMM's thread fc_vcpu 0 has no seccomp filter": func(proc string) { addThread(t, proc, "fc_vcpu 0", "0") },
	} {
		proc, jail := confinedVMM(t)
		spoil(proc)
		if problems, err := confinementProblems(proc, jail); err != nil || strings.Join(problems, "; ") != want {
			t.Errorf("got %q, %v; want %q", problems, err, want)
		}
	}
}

func TestAVMMThatCannotBeSeenIsNotConfined(t *testing.T) {
	for _, hidden := range []string{"root", "ns/net", "task", "task/firecracker/status"} {
		proc, jail := confinedVMM(t)
		testkit.Must(t, os.RemoveAll(filepath.Join(proc, hidden)))
		if problems, err := confinementProblems(proc, jail); err == nil && len(problems) == 0 {
			t.Errorf("it passed without %s", hidden)
		}
	}
}

func TestOpeningKVMIsNotHoldingAVM(t *testing.T) {
	proc := t.TempDir()
	relink(t, proc+"/fd/3", "/dev/kvm")
	if holdsVM(proc) {
		t.Error("the device alone passed for a VM")
	}
	relink(t, proc+"/fd/4", "anon_inode:kvm-vm")
	if !holdsVM(proc) {
		t.Error("the VM was missed")
	}
}

func TestAProcessNamesTheContainerThatItServes(t *testing.T) {
	id := strings.Repeat("a", jailIDLength)
	for line, want := range map[string]string{
		"/firecracker --id " + id + " --config-file /x": id, "shim -namespace moby -id " + id: id,
		"shim -id " + id + " delete": "", "shim -id " + id + " start": "", "firecracker --id short": "", "firecracker --id": "", "firecracker": "",
	} {
		if got := containerOf(strings.Fields(line)); got != want {
			t.Errorf("%s: got %q", line, got)
		}
	}
}
