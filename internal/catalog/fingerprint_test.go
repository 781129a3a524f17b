package catalog

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/paths"
)

var (
	kernelFiles = map[string]string{"host kernel": paths.KernelRelease, "host kernel build": paths.KernelBuild}
	hashedFiles = []string{"/release/bin/firecracker", "/bin/dockerd", "/bin/containerd", paths.Binary, paths.KataConfig}
)

// fingerprintOf is that of a host on which the file at the path changed, if one is named.
func fingerprintOf(t *testing.T, cfg config.Config, changed string) Fingerprint {
	t.Helper()
	v := host.SeededView()
	content := map[bool]string{false: "old", true: "new"}
	for _, path := range kernelFiles {
		seedFile(v, path, content[path == changed])
	}
	for _, path := range hashedFiles {
		host.Digests.Seed(v, path, content[path == changed], nil)
		host.Programs.Seed(v, filepath.Base(path), path, nil)
	}
	host.MainPIDs.Seed(v, paths.DockerUnit, 7, nil)
	host.MainPIDs.Seed(v, paths.ContainerdUnit, 0, nil)
	host.Digests.Seed(v, "/proc/7/exe", content[changed == "/bin/dockerd" || changed == "/proc/7/exe"], nil)
	host.Digests.Seed(v, "/proc/0/exe", "", nil)
	seedFile(v, paths.Kata+"/sbx-manifest.json", `{"format": "Kata manifest", "version": 1, "data": {"members": {"bin/firecracker": {"sha256": "old"}}}}`)
	host.Stats.Seed(v, paths.Kata, host.Stat{Exists: true, Link: "/release"}, nil)
	fingerprint, err := TakeFingerprint(v, cfg)
	if err != nil {
		t.Fatal(err)
	}
	return fingerprint
}

func TestFingerprintNamesTheFileThatChanged(t *testing.T) {
	check := func(name, path string) {
		if got := fingerprintOf(t, config.Config{}, path).ChangedSince(fingerprintOf(t, config.Config{}, "")); !slices.Equal(got, []string{name}) {
			t.Errorf("%s: got %q", path, got)
		}
	}
	for name, path := range kernelFiles {
		check(name, path)
	}
	check("the running dockerd", "/proc/7/exe")
	for _, path := range hashedFiles {
		check(filepath.Base(path), path)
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

func TestThePortableFingerprintHasThePolicyAndNotTheMachine(t *testing.T) {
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
	if changed := take(cfg, "old").ChangedSince(before); len(changed) > 0 {
		t.Errorf("a smaller host differs in %q", changed)
	}
	cfg.Kata.SHA256, cfg.Scopes[0].Allow[0], cfg.Credentials[0].Models = "other", "other.example:443", nil
	if got := strings.Join(take(cfg, "new").ChangedSince(before), " "); got != "credential.aws kata.sha256 sbx scope.acme" {
		t.Errorf("got %q", got)
	}
}
