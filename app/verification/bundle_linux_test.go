package verification

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sbx/app/workflow"
	"sbx/internal/config"
	"sbx/internal/docker"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
)

func TestABundleShowsTheBoundaryAndNoSecret(t *testing.T) {
	const source = "https://hush:hu@sh@releases.test/kata.tar.zst?a=hush&b=hush"
	v := host.SeededView()
	for path, text := range map[string]string{
		paths.DockerConfig: `{"storage-driver": "devmapper", "proxies": {"https-proxy": "hush"}, "log-opts": {"splunk-token": "hush", "path": "hush"},
			"labels": ["hush"], "runtimes": {"kata-fc": {"runtimeType": "the-shim", "runtimeArgs": ["hush"]}}}`,
		paths.ContainerdConfig: "[plugins.devmapper]\npool_name = 'the-pool'\n[plugins.cri.registry.configs.hush.auth]\npassword = 'hush'\n",
		paths.KataConfig:       "[runtime]\njaeger_password = 'hush'\ndisable_guest_seccomp = true\n",
	} {
		host.Files.Seed(v, path, host.File{Exists: true, Data: []byte(text)}, nil)
	}
	host.UnitProperties.Seed(v, paths.DockerUnit, host.Properties{"Environment": {"A=hush"}, "ExecStart": {"hush"}, "User": {"the-user"}}, nil)
	docker.Inventory.Seed(v, []docker.Listed{{Up: true, Container: docker.Container{
		Name: "the-guest", Networks: []string{paths.DockerNetwork}, Labels: map[string]string{"token": "hush"},
	}}}, nil)
	report := result.Judge([]result.Result{{ID: "kata.release", Finding: result.Failed("not from %s at all", source)}})

	dir := filepath.Join(t.TempDir(), "new")
	folder, err := openBundle(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer folder.Close()
	if err := writeBundle(v, workflow.Local().NewSetup(config.Applied{Resolved: config.Config{Kata: config.Kata{Source: source}}}, ""), folder, report); err != nil {
		t.Fatal(err)
	}
	files, _ := filepath.Glob(dir + "/*.json")
	var all string
	for _, path := range files {
		text, _ := os.ReadFile(path)
		if all += string(text); !json.Valid(text) || strings.Contains(string(text), "hush") || strings.Contains(string(text), "sh@") {
			t.Errorf("%s is damaged, or holds a secret:\n%s", path, text)
		}
		if !strings.Contains(string(reviewPrompt), filepath.Base(path)) {
			t.Errorf("the prompt does not explain %s", path)
		}
	}
	for _, want := range []string{
		`"storage-driver": "devmapper"`, `"proxies": "(withheld)"`, `"runtime/disable_guest_seccomp": true`, "the-shim", "the-pool", "the-user", "the-guest",
		"not from https://releases.test/kata.tar.zst at all", "risk.root_vmm", `"unreadable"`,
	} {
		if !strings.Contains(all, want) {
			t.Errorf("the bundle lacks %s", want)
		}
	}
}

func TestABundleTakesOnlyAnEmptyFolderAndClosesIt(t *testing.T) {
	dir := t.TempDir()
	if err := os.Chmod(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	folder, err := openBundle(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer folder.Close()
	if info, err := os.Stat(dir); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("got %v, %v", info, err)
	}
	if err := folder.WriteFile("mine", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := openBundle(dir); err == nil || !strings.Contains(err.Error(), "not empty") {
		t.Errorf("got %v", err)
	}
}
