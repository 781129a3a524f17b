package kata

import (
	"path/filepath"
	"strings"
	"testing"

	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
)

func TestEachOverrideFailsItsControl(t *testing.T) {
	unit := func(name string, words ...string) func(installedHost) {
		return func(h installedHost) {
			host.UnitProperties.Seed(h.View, paths.ContainerdUnit, host.Properties{name: words}, nil)
		}
	}
	write := func(path, text string) func(installedHost) { return func(h installedHost) { h.write(path, text) } }
	loosen := func(path string) func(installedHost) {
		return func(h installedHost) { h.restat(path, func(s *host.Stat) { s.Mode = 0o777 }) }
	}
	holding := func(dir string) func(installedHost) {
		return func(h installedHost) { host.Folders.Seed(h.View, dir, []string{"x.json"}, nil) }
	}
	for name, c := range map[string]struct {
		alter func(installedHost)
		want  string
	}{
		"nothing":          {func(installedHost) {}, ""},
		"above Kata":       {loosen("/opt"), "kata.paths"},
		"above sbx":        {loosen("/usr/local"), "kata.paths"},
		"above the config": {loosen("/etc/kata-containers"), "kata.paths"},
		"jail base":        {loosen("/run/vc"), "kata.paths"},
		"namespaces":       {loosen(paths.DockerNamespaces), "kata.paths"},
		"live variable":    {write("/proc/9/environ", "A=b\x00KATA_CONF_FILE=/x\x00"), "kata.environment"},
		"unit's variable":  {unit("Environment", "KATA_CONF_FILE=/x"), "kata.environment"},
		"variable in file": {unit("EnvironmentFiles", "/etc/env", "true"), "kata.environment"},
		"direct network":   {holding(paths.KataNetworks), "kata.dan"},
		"moved dan_conf":   {func(h installedHost) { holding("/x")(h); h.write(paths.KataConfig, "[runtime]\ndan_conf = '/x'") }, "kata.dan"},
		"debug console":    {write(paths.KataConfig, "[hypervisor.firecracker]\nkernel_params = 'quiet agent.debug_console'"), "kata.kernel_params"},
	} {
		h := installedHost{View: host.SeededView(), t: t}
		for _, path := range []string{
			paths.Kata + "/bin", paths.Kata + "/" + guestDir, paths.KataDropIns, paths.Binary, paths.State, paths.Units,
			paths.KataJails, paths.KataNetworks, paths.Namespaces, paths.DockerNamespaces,
		} {
			for ; path != "/"; path = filepath.Dir(path) {
				host.Stats.Seed(h.View, path, host.Stat{Exists: true, Mode: 0o755}, nil)
			}
		}
		host.Stats.Seed(h.View, "/", host.Stat{Exists: true, Mode: 0o755}, nil)
		host.MainPIDs.Seed(h.View, paths.ContainerdUnit, 9, nil)
		host.Folders.Seed(h.View, paths.KataNetworks, nil, nil)
		unit("Environment", "NOT_KATA_CONF_FILE=1")(h)
		h.write("/proc/9/environ", "A=b\x00")
		h.write("/etc/env", "# a comment\n KATA_CONF_FILE=/x\n")
		h.write(paths.KataConfig, shippedProfile)
		c.alter(h)
		var failed []string
		for _, control := range overrideControls() {
			if r := control.Judge(h.View); r.Status == result.Fail {
				failed = append(failed, r.ID)
			} else if r.Status != result.Pass {
				t.Errorf("%s: %+v", name, r)
			}
		}
		if got := strings.Join(failed, " "); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func FuzzDangerousParams(f *testing.F) {
	f.Add(`root=/dev/vda1 "a b"`)
	f.Fuzz(func(t *testing.T, line string) {
		harmless := line + " systemd.unit=kata-containers.target mitigations=auto"
		if got, before := DangerousParams(harmless+` systemd.debug-shell "init=/bin/sh" mitigations=off`), DangerousParams(line); len(got) != len(before)+3 {
			t.Errorf("got %q after %q", got, before)
		}
	})
}

func TestAReleaseWithAFlawThatGuestsCanReachFails(t *testing.T) {
	for version, want := range map[string]result.Finding{
		"4.0.0": result.Failed("CVE-2026-1386"), "4.2.0": result.Failed("CVE-2026-1386"), "4.3.0": result.Warned("certificate"), "4.3.1": result.Passed("none"),
	} {
		found, _ := release{config.Kata{Version: version}}.checkAdvisories(nil)
		if !strings.Contains(found.Found, want.Found) || found.Status != want.Status {
			t.Errorf("%s: got %+v", version, found)
		}
	}
}

func TestNoBuiltInPinFailsItsAdvisories(t *testing.T) {
	for _, version := range []string{"4.0.0", "4.1.0", "4.2.0", "4.3.0", "4.3.1", "4.4.0"} {
		_, err := config.KataPin(version, "amd64")
		if found, _ := (release{config.Kata{Version: version}}).checkAdvisories(nil); err == nil && found.Status != result.Pass {
			t.Errorf("%s is pinned, and %s", version, found.Found)
		}
	}
}
