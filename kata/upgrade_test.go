package kata

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/testkit"
)

func TestAnUpgradeNamesTheVersionsAndTheDefaultsThatChange(t *testing.T) {
	h := newInstalledHost(t)
	h.restat(paths.Kata, func(s *host.Stat) { s.Link = "/old" })
	members := stagedMembers()
	members[GuestKernel] = member{Link: "vmlinux-6.1.0-1"}
	old, err := manifestFormat.Encode(manifest{Members: members})
	testkit.Must(t, err)
	for path, text := range map[string]string{
		"/old/" + manifestFile: string(old), "/old/" + versionFile: "4.1.0\n", h.path(versionFile): "4.3.1\n",
		"/old/" + profileFile:   shippedProfile + "\n[gone]\nkey = 1\n",
		"/old/versions.yaml":    "assets:\n  hypervisor:\n    qemu: {version: v9}\n    firecracker:\n      version: \"v1.12.1\"\n",
		h.path("versions.yaml"): "assets: {hypervisor: {firecracker: {version: v1.17.0}}}",
	} {
		h.write(path, text)
	}
	change, err := h.resource().Plan(h.View)
	testkit.Must(t, err)
	got := fmt.Sprint(change.Fields[1:])
	for _, want := range []string{"{Kata 4.1.0 4.3.1}", "{Firecracker 1.12.1 1.17.0}", "{guest kernel 6.1.0-1 ", "as before} {shipped default gone.key 1 }]"} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in %s", want, got)
		}
	}
}

func TestPruningSparesWhatIsKeptAndWhatIsNotSbxs(t *testing.T) {
	v, kept := host.SeededView(), config.Kata{Version: "4.3.1", SHA256: strings.Repeat("a", 64)}
	host.Folders.Seed(v, paths.KataReleases, []string{"4.1.0-bbbbbbbbbbbb", "4.3.1-aaaaaaaaaaaa", "4.3.1-aaaaaaaaaaaa.staged", "theirs"}, nil)
	change, err := planPrune(v, []config.Kata{kept})
	testkit.Must(t, err)
	var names []string
	for _, field := range change.Fields {
		names = append(names, filepath.Base(field.Name))
	}
	if got := strings.Join(names, " "); got != "4.1.0-bbbbbbbbbbbb 4.3.1-aaaaaaaaaaaa.staged" {
		t.Errorf("got %s", got)
	}
}

func TestEachKnownFailureHasItsOwnAdvice(t *testing.T) {
	for evidence, want := range map[string]string{
		"write /x: no space left on device":                                         "is full",
		"failed to create shim task: invalid namespace type":                        "time namespace",
		"Firecracker needs network device hotplug":                                  "network interface",
		"no unpack platforms defined":                                               "docker pull",
		`failed to create snapshot device "sbx-pool-snap-9": object already exists`: "disagrees with the pool",
		"parent snapshot sha256:ab does not exist: not found":                       "disagrees with the pool",
		"failed to mount /run/kata-containers/shared/containers/a/rootfs to /run/kata-containers/a/rootfs, with error: ENOENT": "not on the pool",
		"dial unix /run/vc/firecracker/a/root/run/firecracker.socket: connect: no such file or directory":                      "The jailer or Firecracker ended",
		"timed out connecting to hybrid vsocket hvsock:/run/vc/firecracker/a/root/kata.hvsock":                                 "never answered",
		"thread 'main' panicked at src/main.rs": "kata-go-static",
		"something new":                         "",
	} {
		if got := Diagnose(errors.New(evidence)); !strings.Contains(got.Error(), want) || Diagnosed(got) != (want != "") {
			t.Errorf("%q: got %q", evidence, got)
		}
	}
}
