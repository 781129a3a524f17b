package catalog

import (
	"os"
	"slices"
	"strings"
	"testing"

	"sbx/internal/config"
	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/modules"
)

const samplePath = "testdata/applied-v1.json"

func sample(t *testing.T) config.Applied {
	t.Helper()
	applied, found, err := AppliedFormat.ReadNow(samplePath)
	if err != nil || !found {
		t.Fatal(found, err)
	}
	return applied
}

func seedFile(v *host.View, path, text string) {
	host.Files.Seed(v, path, host.File{Exists: true, Data: []byte(text)}, nil)
}

func TestVersion1AppliedConfigOpensWhole(t *testing.T) {
	text, _ := os.ReadFile(samplePath)
	if again, err := AppliedFormat.Encode(sample(t)); err != nil || string(again) != string(text) {
		t.Errorf("it came back as %s, %v", again, err)
	}
}

func TestIDsAreUnique(t *testing.T) {
	c, seen := New(sample(t), Forward, modules.Domain{}), map[string]bool{}
	claim := func(id string) {
		if seen[id] {
			t.Errorf("%s is there twice", id)
		}
		seen[id] = true
	}
	for _, resource := range c.Engine.Resources {
		claim("resource " + resource.ID)
	}
	for _, service := range c.Engine.Services {
		claim("service " + service.Unit)
	}
	for _, control := range c.Controls {
		claim("control " + control.ID)
	}
}

func TestEveryRestartNamesAServiceOfItsStageOrALaterOne(t *testing.T) {
	e := New(sample(t), Forward, modules.Domain{}).Engine
	for _, resource := range e.Resources {
		var restarts []string
		if unit, isUnit := strings.CutPrefix(resource.ID, "unit."); isUnit {
			restarts = []string{unit}
		}
		for _, file := range []*modules.ForeignFile{modules.DockerConfig, modules.ContainerdConfig} {
			if file.ID == resource.ID {
				restarts = file.Restarts
			}
		}
		for _, unit := range restarts {
			if !slices.ContainsFunc(e.Services, func(s engine.Service) bool { return s.Unit == unit && s.Stage >= resource.Stage }) {
				t.Errorf("no stage would restart %s for %s", unit, resource.ID)
			}
		}
	}
}

func TestNoControlPassesOnAHostThatCannotBeRead(t *testing.T) {
	configOnly := []string{"kata.version", "kata.advisories"}
	for _, control := range New(sample(t), Forward, modules.Domain{}).Controls {
		if r := control.Judge(host.SeededView()); r.Status == result.Pass && !slices.Contains(configOnly, r.ID) {
			t.Errorf("%s passed: %s", r.ID, r.Found)
		}
	}
}

func TestTheAppliedConfigDiffersByName(t *testing.T) {
	text, _ := os.ReadFile(samplePath)
	for want, alter := range map[string]func(*config.Applied){
		"":                             func(*config.Applied) {},
		"kata.vcpus":                   func(a *config.Applied) { a.Resolved.Kata.VCPUs++ },
		"which values are left to sbx": func(a *config.Applied) { a.Declared.Kata.VCPUs = 4 },
	} {
		v, applied := host.SeededView(), sample(t)
		seedFile(v, paths.Applied, string(text))
		alter(&applied)
		change, err := planApplied(v, paths.HostRoot, applied, Forward)
		if err != nil || (change == nil) != (want == "") || change != nil && (len(change.Fields) != 1 || change.Fields[0].Name != want) {
			t.Errorf("got %+v, %v, want %q", change, err, want)
		}
	}
}
