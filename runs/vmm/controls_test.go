package vmm

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sbx/internal/config"
	"sbx/internal/control/controltest"
	"sbx/internal/docker"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/testkit"
	"sbx/kata"
	"sbx/network"
	"sbx/runs/record"
)

const katasBootConfig = `{"boot-source": {"kernel_image_path": "/vmlinux", "boot_args": "systemd.unit=kata-containers.target pci=off 8250.nr_uarts=0"},
	"drives": [{"path_on_host": "/rootfs", "is_read_only": true}, {"path_on_host": "/drive_0", "is_read_only": false}]}`

func rewrite(t *testing.T, path, text string) {
	t.Helper()
	testkit.Must(t, os.RemoveAll(path))
	testkit.Append(t, path, text)
}

// soundVMM lays out all that the audit reads of a VMM with nothing wrong.
func soundVMM(t *testing.T) process {
	t.Helper()
	m := process{slice: t.TempDir() + "/sbx-1.slice", memory: config.GiB, sysfs: t.TempDir(), releases: t.TempDir()}
	m.proc, m.jail = confinedVMM(t)
	for path, text := range map[string]string{
		m.proc + "/cgroup": "0::/sbx.slice/sbx-1.slice/docker-1.scope\n", m.proc + "/oom_score_adj": "500\n",
		m.proc + "/limits":      "Limit\nMax open files            2048                 2048                 files\n",
		m.slice + "/memory.max": "1073741824\n", m.slice + "/memory.swap.max": "0\n", m.slice + "/pids.max": "512\n", m.slice + "/cpu.weight": "100\n",
		m.jail + "/fcConfig.json": katasBootConfig, m.releases + "/4/" + kata.GuestKernel: "", m.releases + "/4/" + kata.GuestImage: "",
	} {
		rewrite(t, path, text)
	}
	for path, target := range map[string]string{
		"exe": "/firecracker", "fd/1": os.DevNull, "fd/2": os.DevNull, "fd/9": "anon_inode:kvm-vm",
		"root/vmlinux": m.releases + "/4/" + kata.GuestKernel, "root/rootfs": m.releases + "/4/" + kata.GuestImage,
	} {
		relink(t, filepath.Join(m.proc, path), target)
	}
	return m
}

func judged(m process, spec record.Spec, others ...string) string {
	v := host.SeededView()
	inspections.Seed(v, inspect("guest", m, append([]string{m.proc}, others...), spec), nil)
	return controltest.Misses(v, Controls()...)
}

func TestEachWeaknessOfALiveVMMFailsItsControl(t *testing.T) {
	boot := func(old, replacement string) func(process) {
		return func(m process) {
			rewrite(t, m.jail+"/fcConfig.json", strings.Replace(katasBootConfig, old, replacement, 1))
		}
	}
	procFile := func(file, text string) func(process) { return func(m process) { rewrite(t, m.proc+"/"+file, text) } }
	slice := func(file, text string) func(process) { return func(m process) { rewrite(t, m.slice+"/"+file, text) } }
	link := func(file, target string) func(process) { return func(m process) { relink(t, m.proc+"/"+file, target) } }
	remove := func(file string) func(process) {
		return func(m process) { testkit.Must(t, os.Remove(m.proc+"/"+file)) }
	}
	hostNetwork, err := os.Readlink("/proc/self/ns/net")
	testkit.Must(t, err)
	for name, c := range map[string]struct {
		spoil func(process)
		want  string
	}{
		"sound":             {func(process) {}, ""},
		"no jail":           {link("root", t.TempDir()), "vmm.jail=fail vmm.config=fail"},
		"host network":      {link("ns/net", hostNetwork), "vmm.namespaces=fail"},
		"own filter":        {procFile("cmdline", "/firecracker\x00--seccomp-filter\x00/x\x00"), "vmm.seccomp=fail"},
		"no filter":         {procFile("cmdline", "/firecracker\x00--no-seccomp\x00"), "vmm.seccomp=fail"},
		"a thread exits":    {func(m process) { testkit.Must(t, os.Mkdir(m.proc+"/task/gone", 0o700)) }, ""},
		"out of its slice":  {procFile("cgroup", "0::/system.slice/x.scope"), "vmm.memory=fail"},
		"no limit":          {slice("memory.max", "max"), "vmm.memory=fail"},
		"a higher limit":    {slice("memory.max", "1073745920"), "vmm.memory=fail"},
		"swap":              {slice("memory.swap.max", "max"), "vmm.memory=fail"},
		"OOM score":         {procFile("oom_score_adj", "-999"), "vmm.oom=fail"},
		"unreadable":        {remove("oom_score_adj"), "vmm.oom=untested"},
		"it has just died":  {func(m process) { remove("oom_score_adj")(m); remove("exe")(m) }, ""},
		"only Kata is left": {remove("fd/9"), ""},
		"no task limit":     {slice("pids.max", "max"), "vmm.shares=warn"},
		"no CPU weight":     {slice("cpu.weight", ""), "vmm.shares=warn"},
		"many descriptors":  {procFile("limits", "Max open files  1024  524288  files"), "vmm.shares=warn"},
		"another kernel":    {boot("/vmlinux", "/mine"), "vmm.config=fail"},
		"swapped kernel":    {procFile("root/vmlinux", "mine"), "vmm.config=fail"},
		"swapped image":     {procFile("root/rootfs", "mine"), "vmm.config=fail"},
		"writable image":    {boot("true", "false"), "vmm.config=fail"},
		"serial driver":     {boot("8250.nr_uarts=0", ""), "vmm.config=fail"},
		"debug console":     {boot("pci=off", "agent.debug_console"), "vmm.config=fail"},
		"another drive":     {boot("/drive_0", "/dev/sda"), "vmm.config=fail"},
		"output kept":       {procFile("fd/1", ""), "vmm.config=fail"},
		"damaged config":    {boot("{", ""), "vmm.config=untested"},
	} {
		m := soundVMM(t)
		c.spoil(m)
		if got := judged(m, record.Spec{}); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestASoundVMMDoesNotStandForASecond(t *testing.T) {
	if got := judged(soundVMM(t), record.Spec{}, soundVMM(t).proc); !strings.Contains(got, "vmm.jail=fail") {
		t.Errorf("got %q", got)
	}
}

func TestOnlyAProbeOrAWaivedRunMayLackAVMM(t *testing.T) {
	m := process{proc: t.TempDir()}
	relink(t, m.proc+"/exe", "/bin/sh")
	if got := judged(m, record.Spec{}); !strings.Contains(got, "vmm.jail=fail") {
		t.Errorf("a workload on the host's kernel gave %q", got)
	}
	if got := judged(m, record.Spec{VMAccepted: []string{"some other problem"}}); !strings.Contains(got, "vmm.jail=fail") {
		t.Errorf("a waiver of something else gave %q", got)
	}
	if got := judged(m, record.Spec{Probe: true}) + judged(m, record.Spec{VMAccepted: []string{record.NoVMM}}); got != "" {
		t.Errorf("got %q", got)
	}
}

func TestADiskMustBeThePoolsAndUnmounted(t *testing.T) {
	m := process{sysfs: t.TempDir()}
	for number, device := range map[string]string{"254:1": "dm-1", "254:2": "dm-2", "254:3": "dm-3", "8:0": "sda"} {
		relink(t, m.sysfs+"/dev/block/"+number, m.sysfs+"/devices/"+device)
		if device != "sda" {
			testkit.Append(t, m.sysfs+"/devices/"+device+"/dm/name", paths.PoolName+"-snap-7\n")
		}
	}
	testkit.Append(t, m.sysfs+"/fs/ext4/dm-2/errors_count", "0")
	for disks, want := range map[string]string{"": "", "254:1": "", "254:2": "mounted", "8:0": "no disk from the pool", "254:1 254:3": "254:1, 254:3"} {
		problems, err := m.problemsOfDisks(strings.Fields(disks))
		if got := strings.Join(problems, "; "); err != nil || !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %q, %v; want %q", disks, got, err, want)
		}
	}
	if _, err := m.problemsOfDisks([]string{"9:9"}); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("an unknown device gave %v", err)
	}
}

func FuzzBootConfig(f *testing.F) {
	f.Add([]byte(katasBootConfig))
	f.Add([]byte("null"))
	f.Fuzz(func(t *testing.T, text []byte) {
		// JSON can spell either word with escapes.
		if problems, err := bootConfigProblems(text); err == nil && len(problems) == 0 && !strings.Contains(string(text), `\`) &&
			(!strings.Contains(string(text), "nr_uarts=0") || !strings.Contains(string(text), jailedImage)) {
			t.Errorf("%q passed", text)
		}
	})
}

func TestAGuestIsJudgedOnlyWhileItsRunIsRunning(t *testing.T) {
	id := strings.Repeat("a", 64)
	for _, c := range []struct {
		before record.State
		after  string // the last file in its record
		want   int
	}{{record.Running, record.LaunchFile, 1}, {record.Starting, record.LaunchFile, 0}, {record.Running, record.EndingFile, 0}} {
		run, v := record.Run{ID: "0123456789", Dir: t.TempDir()}, host.SeededView()
		testkit.Append(t, run.Path(c.after), "")
		docker.Inventory.Seed(v, []docker.Listed{{Up: true, Container: docker.Container{ID: id, Labels: map[string]string{network.PortLabel: "{}"}}}}, nil)
		record.Claims.Seed(v, id, record.Claim{Run: run, State: c.before}, nil)
		Processes.Seed(v, []Trace{{Container: id, PID: os.Getpid()}}, nil) // a process that holds no VM
		if got, err := inspectGuests(v); err != nil || len(got) != c.want {
			t.Errorf("%+v: got %+v, %v", c, got, err)
		}
	}
}
