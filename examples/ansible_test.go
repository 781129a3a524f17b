package examples

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// fleet is two mock hosts, a and b: folders that Ansible reaches by a local connection.
type fleet struct {
	*testing.T
	dir string
}

func newFleet(t *testing.T) fleet {
	f := fleet{t, t.TempDir()}
	// No machine has this architecture, so a real apt-get could not install it.
	f.write("deb/DEBIAN/control", "Package: mock\nVersion: 1\nArchitecture: mock\nMaintainer: none\nDescription: mock\n")
	f.write("deb/usr/bin/sbx", string(read(t, "testdata/mock-sbx")))
	f.write("bin/apt-get", string(read(t, "testdata/apt-get")))
	if out, err := exec.Command("dpkg-deb", "--build", f.path("deb"), f.path("mock.deb")).CombinedOutput(); err != nil {
		t.Fatal(string(out), err)
	}
	// Ansible has no variable for a host's environment, so each host's Python sets it.
	for _, host := range []string{"a", "b"} {
		f.write(host+"/python", "#!/bin/sh\nHOST='"+f.path(host)+"' PATH='"+f.path("bin")+"':$PATH exec '"+
			filepath.Join(filepath.Dir(os.Getenv("SBX_TEST_ANSIBLE")), "python3")+"' \"$@\"\n")
	}
	f.write("inventory.ini", "[sbx_hosts]\na\nb\n")
	f.write("host.hcl", "# new {{ not a template }}\n")
	return f
}

func (f fleet) path(name string) string { return filepath.Join(f.dir, name) }

func (f fleet) write(name, text string) {
	f.Helper()
	if err := os.MkdirAll(filepath.Dir(f.path(name)), 0o755); err != nil {
		f.Fatal(err)
	}
	if err := os.WriteFile(f.path(name), []byte(text), 0o755); err != nil {
		f.Fatal(err)
	}
}

// holds wants the files that match a pattern to hold this text between them.
func (f fleet) holds(pattern, want string) {
	f.Helper()
	names, _ := filepath.Glob(f.path(pattern))
	var got []byte
	for _, name := range names {
		got = append(got, read(f.T, name)...)
	}
	if got := regexp.MustCompile(` -c \S+`).ReplaceAllString(string(got), ""); got != want {
		f.Errorf("%s: got %q, want %q", pattern, got, want)
	}
}

func (f fleet) play(succeeds bool, shows []string, flags ...string) {
	f.Helper()
	f.write("calls", "")
	host := f.path("{{ inventory_hostname }}")
	vars, _ := json.Marshal(map[string]any{
		"ansible_connection": "{{ via | default('local') }}", "ansible_ssh_executable": f.path("bin/ssh"),
		"ansible_become": false, "ansible_pipelining": true,
		"ansible_python_interpreter": host + "/python", "ansible_remote_tmp": f.path("tmp"),
		"sbx_package": f.path("mock.deb"), "sbx_config": f.path("host.hcl"), "sbx_reports": f.path("reports"),
		"sbx_program": host + "/usr/bin/sbx", "sbx_config_path": host + "/etc/host.hcl",
		"sbx_latest_report": host + "/latest", "sbx_upload": host + "/upload.deb",
	})
	command := exec.CommandContext(f.Context(), os.Getenv("SBX_TEST_ANSIBLE"),
		append([]string{"-i", f.path("inventory.ini"), "-e", string(vars), "ansible/site.yml"}, flags...)...)
	command.Env = append(os.Environ(), "ANSIBLE_HOME="+f.path("ansible"), "ANSIBLE_INVENTORY_ENABLED=ini", "LC_ALL=C.UTF-8")
	out, err := command.CombinedOutput()
	f.Log(string(out))
	if (err == nil) != succeeds {
		f.Fatalf("got %v, want success = %t", err, succeeds)
	}
	for _, want := range shows {
		if !regexp.MustCompile(want).Match(out) {
			f.Errorf("the output lacks %s", want)
		}
	}
}

// calls is what a host's mocks log for these steps.
func calls(host string, steps ...string) string {
	return host + " " + strings.Join(steps, "\n"+host+" ") + "\n"
}

func TestAnsibleRole(t *testing.T) {
	if os.Getenv("SBX_TEST_ANSIBLE") == "" {
		t.Skip("make fleet runs this")
	}
	const plan, install, apply = "plan --json --detailed-exitcode", "apt-get install --yes --no-remove", "apply --json --auto-approve --drain 2h"

	t.Run("check mode plans the new config and installs nothing", func(t *testing.T) {
		f := newFleet(t)
		f.write("a/etc/host.hcl", "# old\n")
		f.write("a/etc/local.hcl", "# local\n")
		f.play(true, []string{`-# old`, `- runs.keep = 30d\n\+ runs.keep = 90d\n! restart: docker.service`, `b +: ok=2 +changed=1`}, "--check", "--diff")
		f.holds("calls", calls("a", plan)+calls("b", plan))
		f.holds("a/planned.hcl", "# new {{ not a template }}\n# local\n")
		f.holds("*/etc/host.hcl", "# old\n")
	})
	t.Run("hosts go one at a time and a second roll only verifies", func(t *testing.T) {
		f := newFleet(t)
		f.play(true, nil, "-e", `{"sbx_accept": ["hide", "widen"]}`)
		accepting := apply + " --accept=hide --accept=widen"
		f.holds("calls", calls("a", plan, install, accepting)+calls("b", plan, install, accepting))
		f.holds("reports/*/*.json", "report of a\n\nreport of b\n\n")
		f.play(true, []string{`a +: ok=4 +changed=0`})
		f.holds("calls", calls("a", plan, apply)+calls("b", plan, apply))
	})
	t.Run("a failed verify is fetched and stops the roll", func(t *testing.T) {
		f := newFleet(t)
		f.write("a/leaks", "")
		f.play(false, []string{`admits no run: escape.dns\.`})
		f.holds("calls", calls("a", plan, install, apply))
		f.holds("reports/*/*.json", "report of a\n\n")
	})
	t.Run("a refused apply fetches no stale report", func(t *testing.T) {
		f := newFleet(t)
		f.write("a/refuses", "")
		f.write("a/latest", "stale")
		f.play(false, nil, "-e", "sbx_accept=hide")
		f.holds("calls", calls("a", plan, install, apply+" --accept=hide"))
		f.holds("reports/*/*.json", "")
	})
	t.Run("a host that cannot be reached stops the roll", func(t *testing.T) {
		f := newFleet(t)
		f.write("bin/ssh", "#!/bin/sh\nexit 255\n")
		f.write("inventory.ini", "[sbx_hosts]\na via=ssh\nb\n")
		f.play(false, []string{"UNREACHABLE"})
		f.holds("calls", "")
	})
	t.Run("a bad config stops before anything is installed", func(t *testing.T) {
		f := newFleet(t)
		f.write("host.hcl", "invalid")
		f.play(false, []string{"sbx plan failed"})
		f.holds("calls", calls("a", plan))
	})
}
