package modules

import (
	"strings"
	"testing"

	"sbx/internal/docker"
	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
)

func dockerPin(version string) Pin {
	return Pin{Setting: "docker.version", Packages: []string{"docker.io", "docker-ce"}, Version: version, Restarts: []string{"docker"}}
}

func TestPinDecisions(t *testing.T) {
	const replace = "docker.io; upgrades of docker.io; restart docker"
	installed := func(name, want, version string) string {
		return dpkgEntry(name, want+" ok installed\nVersion: "+version)
	}
	ourHold := []engine.Undo{{Kind: engine.UndoHold, Path: "docker.io"}}
	for name, c := range map[string]struct {
		pin, database string
		record        []engine.Undo
		want          string
	}{
		"held at it":          {"26.1.5", installed("docker.io", "hold", "26.1.5+dfsg1-9"), nil, ""},
		"spelt whole":         {"26.1.5+dfsg1-9", installed("docker.io", "hold", "26.1.5+dfsg1-9"), nil, ""},
		"with an epoch":       {"27.3.1", dpkgEntry("docker.io", "deinstall ok config-files") + installed("docker-ce", "hold", "5:27.3.1-1~debian"), nil, ""},
		"not held":            {"26.1.5", installed("docker.io", "install", "26.1.5+dfsg1-9"), nil, "upgrades of docker.io"},
		"a longer number":     {"26.1.5", installed("docker.io", "install", "26.1.50-1"), nil, replace},
		"a shorter pin":       {"26.1", installed("docker.io", "install", "26.1.5-1"), nil, replace},
		"absent":              {"26.1.5", "", nil, replace},
		"unpinned, our hold":  {"", installed("docker.io", "hold", "26.1.5"), ourHold, "upgrades of docker.io"},
		"unpinned, their own": {"", installed("docker.io", "hold", "26.1.5"), nil, ""},
	} {
		v := host.SeededView()
		seedFile(v, paths.DpkgStatus, c.database)
		host.Programs.Seed(v, "apt-get", "/bin/apt-get", nil)
		seedRecord(v, c.record)
		docker.Running.Seed(v, []docker.Container{{}}, nil)
		change, err := dockerPin(c.pin).Resource().Plan(v)
		if got := outline(change, err); got != c.want || change != nil && (len(change.Costs) > 0) != (c.want == replace) {
			t.Errorf("%s: got %q, in %+v", name, got, change)
		}
	}
}

func TestAPinNeedsApt(t *testing.T) {
	v := host.SeededView()
	host.Programs.Seed(v, "apt-get", "", nil)
	if got := outline(dockerPin("26.1.5").Resource().Plan(v)); !strings.Contains(got, "only with apt") {
		t.Errorf("got %q", got)
	}
}

const madison = ` docker.io | 28.5.2+dfsg1-1 | http://deb.example forky/main amd64 Packages
 docker.io | 26.1.5+dfsg1-9+deb13u1 | http://deb.example trixie-security/main amd64 Packages
 docker.io | 26.1.5+dfsg1-9 | http://deb.example trixie/main amd64 Packages
 docker.io | 27.0.0-1 | http://deb.example trixie/main Sources
`

func TestAPinTakesTheNewestBuildOfItsVersion(t *testing.T) {
	if got, err := dockerPin("26.1.5").choose("docker.io", madison); got != "26.1.5+dfsg1-9+deb13u1" {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := dockerPin("27.0.0").choose("docker.io", madison); err == nil || !strings.Contains(err.Error(), "28.5.2") {
		t.Errorf("got %v", err)
	}
}

func FuzzAPinChoosesOnlyItsOwnVersion(f *testing.F) {
	f.Add(madison)
	f.Fuzz(func(t *testing.T, table string) {
		if got, err := dockerPin("26.1.5").choose("docker.io", table); err == nil && !strings.Contains(got, "26.1.5") {
			t.Errorf("chose %q", got)
		}
	})
}
