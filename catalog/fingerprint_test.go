package catalog

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sbx/internal/config"
	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/modules"
)

const (
	writtenFile = "/etc/a-part-that-no-list-names"
	runningFile = "/proc/7/exe"
)

var kernelFiles = map[string]string{"host kernel": paths.KernelRelease, "host kernel build": paths.KernelBuild}

// watchedFiles are what the catalog runs and edits, on a host with one file in Kata's release and one in the undo record.
func watchedFiles(c Catalog) []string {
	files := []string{"/release/bin/firecracker", "/bin/runc", "/bin/containerd-shim-runc-v2", "/bin/a-new-tool", paths.Binary, writtenFile}
	for _, tool := range c.domains.Tools {
		files = append(files, "/bin/"+tool.Program)
	}
	for _, edit := range c.domains.Edits {
		files = append(files, edit.File.Path)
	}
	return files
}

func catalogOf(cfg config.Config) Catalog {
	return New(config.Applied{Resolved: cfg}, Forward, modules.Domain{Tools: []modules.Tool{{Program: "a-new-tool"}}})
}

// fingerprintOf is that of a host on which the file at the path changed, if one is named.
func fingerprintOf(t *testing.T, cfg config.Config, changed string) Fingerprint {
	t.Helper()
	v, c := host.SeededView(), catalogOf(cfg)
	content := map[bool]string{false: "old ", true: "new "}
	for _, path := range append(watchedFiles(c), paths.KernelRelease, paths.KernelBuild, paths.MachineID) {
		seedFile(v, path, content[path == changed]+path)
		host.Digests.Seed(v, path, content[path == changed]+path, nil)
		host.Programs.Seed(v, filepath.Base(path), path, nil)
	}
	host.MainPIDs.Seed(v, paths.DockerUnit, 7, nil)
	host.MainPIDs.Seed(v, paths.ContainerdUnit, 0, nil)
	host.Digests.Seed(v, runningFile, content[changed == "/bin/dockerd" || changed == runningFile]+"/bin/dockerd", nil)
	host.Digests.Seed(v, "/proc/0/exe", "", nil)
	record, _ := engine.UndoFormat.Encode([]engine.Undo{{Kind: engine.UndoFile, Path: writtenFile}, {Kind: engine.UndoFile, Path: paths.Binary}})
	seedFile(v, paths.Undo, string(record))
	seedFile(v, paths.Kata+"/sbx-manifest.json", `{"format": "Kata manifest", "version": 1, "data": {"members": {"bin/firecracker": {"sha256": "old"}}}}`)
	host.Stats.Seed(v, paths.Kata, host.Stat{Exists: true, Link: "/release"}, nil)
	fingerprint, err := c.TakeFingerprint(v)
	if err != nil {
		t.Fatal(err)
	}
	return fingerprint
}

func TestFingerprintNamesTheFileThatChanged(t *testing.T) {
	cfg := sample(t).Resolved
	check := func(name, path string) {
		if got := fingerprintOf(t, cfg, path).ChangedSince(fingerprintOf(t, cfg, "")); !slices.Equal(got, []string{name}) {
			t.Errorf("%s: got %q", path, got)
		}
	}
	for name, path := range kernelFiles {
		check(name, path)
	}
	check("the running docker.service", runningFile)
	for _, path := range watchedFiles(catalogOf(cfg)) {
		check(path, path)
	}
}

func TestTheDigestOfAFileInEtcIsTheMachinesOwn(t *testing.T) {
	cfg := sample(t).Resolved
	if changed := fingerprintOf(t, cfg, paths.MachineID).ChangedSince(fingerprintOf(t, cfg, "")); !slices.Contains(changed, paths.DockerConfig) {
		t.Errorf("got %q", changed)
	}
}

func TestFingerprintNamesTheSettingThatChanged(t *testing.T) {
	for want, alter := range map[string]func(*config.Config){
		"":                func(c *config.Config) { c.Kata.Source = "/elsewhere" },
		"kata.sha256":     func(c *config.Config) { c.Kata.SHA256 = "other" },
		"kata.memory":     func(c *config.Config) { c.Kata.Memory += config.MiB },
		"storage.size":    func(c *config.Config) { c.Storage.Size += config.MiB },
		"network.subnet":  func(c *config.Config) { c.Network = config.Network{} },
		"scope.acme":      func(c *config.Config) { c.Scopes[0].Allow[0] = "other.example:443" },
		"scope.new":       func(c *config.Config) { c.Scopes = append(c.Scopes, config.Scope{Name: "new"}) },
		"credential.aws":  func(c *config.Config) { c.Credentials[0].Models = nil },
		"waiver.host.smt": func(c *config.Config) { c.Waivers[0].Expires = "2099-01-01" },
	} {
		cfg := sample(t).Resolved
		cfg.Storage.Size += config.MiB // a size that prints rounded
		before := fingerprintOf(t, cfg, "")
		alter(&cfg)
		if got := strings.Join(fingerprintOf(t, cfg, "").ChangedSince(before), " "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestThePortableFingerprintHasTheSandboxAndNotTheMachineOrItsPolicy(t *testing.T) {
	take := func(cfg config.Config, binary string) Fingerprint {
		v := host.SeededView()
		host.Digests.Seed(v, paths.Binary, binary, nil)
		fingerprint, err := TakePortableFingerprint(v, cfg)
		if err != nil {
			t.Fatal(err)
		}
		return fingerprint
	}
	cfg := sample(t).Resolved
	before := take(cfg, "old")
	cfg.Kata, cfg.Storage, cfg.Network, cfg.Agents, cfg.Waivers = config.Kata{SHA256: cfg.Kata.SHA256}, config.Storage{}, config.Network{}, config.Agents{}, nil
	cfg.Scopes[0].Allow[0], cfg.Credentials[0].Models = "other.example:443", nil
	if changed := take(cfg, "old").ChangedSince(before); len(changed) > 0 {
		t.Errorf("a smaller host with other scopes differs in %q", changed)
	}
	cfg.Kata.SHA256 = "other"
	if got := strings.Join(take(cfg, "new").ChangedSince(before), " "); got != "kata.sha256 sbx" {
		t.Errorf("got %q", got)
	}
}

func TestAChangedSettingIsNamedBeforeItsFiles(t *testing.T) {
	now := Fingerprint{"/opt/kata/bin/jailer": "b", "kata.version": "4.8.0", "host kernel": "6.12"}
	got := now.ChangedSince(Fingerprint{"host kernel": "6.12"})
	if want := []string{"kata.version", "/opt/kata/bin/jailer"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
