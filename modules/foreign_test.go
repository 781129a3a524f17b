package modules

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/result"
	"sbx/internal/testkit"
)

// daemonJSON gives the one resource that two domains' edits of a file make.
func daemonJSON(t *testing.T, path string) engine.Resource {
	t.Helper()
	file := &ForeignFile{ID: "docker.config", Path: path, Syntax: JSON, Restarts: []string{"docker.service"}}
	resources := Merge(
		Edit{File: file, Settings: func(Document) []Setting { return dockerSettings[:1] }},
		Edit{File: ContainerdConfig, Settings: func(Document) []Setting { return poolSettings }},
		Edit{File: file, Settings: func(Document) []Setting { return dockerSettings[1:2] }})
	if len(resources) != 2 {
		t.Fatalf("two files gave %d resources", len(resources))
	}
	return resources[0]
}

func planDaemonJSON(t *testing.T, text string) (*engine.Change, error) {
	t.Helper()
	v := host.SeededView()
	seedFile(v, "/daemon.json", text)
	return daemonJSON(t, "/daemon.json").Plan(v)
}

func TestForeignPlanAndUndoHoldOnlyOurKeys(t *testing.T) {
	change, err := planDaemonJSON(t, `{"proxies": {"http-proxy": "hunter2"}, "features": {"token": "hunter2"}, "storage-driver": "overlay2"}`)
	testkit.Must(t, err)
	want := &engine.Change{
		Action: result.Update, Restarts: []string{"docker.service"},
		Fields: []result.Field{{Name: "storage-driver", Old: `"overlay2"`, New: `"devmapper"`}, {Name: "features.containerd-snapshotter", New: "true"}},
		Undo: []engine.Undo{
			{Kind: engine.UndoSetting, Path: "/daemon.json", Key: []string{"storage-driver"}, Existed: true, Value: []byte(`"overlay2"`),
				Spelling: []byte(`"overlay2"`), Wrote: []string{`"devmapper"`}},
			{Kind: engine.UndoSetting, Path: "/daemon.json", Key: []string{"features", "containerd-snapshotter"}, Value: []byte{}, Wrote: []string{"true"}},
		},
	}
	change.Apply, change.Trial = nil, nil
	if diff := cmp.Diff(want, change); diff != "" {
		t.Error(diff)
	}
}

func TestUndoRecordsTheTablesThatAnEditMakes(t *testing.T) {
	for text, want := range map[string]string{`{"a": 1}`: "[features] false ", `{"features": null}`: "[features] true null"} {
		change, err := planDaemonJSON(t, text)
		testkit.Must(t, err)
		if entry := change.Undo[1]; fmt.Sprintf("%v %t %s", entry.Key, entry.Existed, entry.Value) != want {
			t.Errorf("%s: got %+v, want %s", text, entry, want)
		}
	}
}

func TestForeignErrorsNameTheFileAndNoSecret(t *testing.T) {
	for text, want := range map[string]string{
		"{\n\"proxy\": \"hunter2\" oops}": "/daemon.json is not valid JSON: line 2",
		`{"features": "hunter2"}`:         "/daemon.json: cannot set features.containerd-snapshotter",
	} {
		if _, err := planDaemonJSON(t, text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestForeignFileKeepsItsModeAndItsLink(t *testing.T) {
	dir := t.TempDir()
	link, target := filepath.Join(dir, "daemon.json"), filepath.Join(dir, "managed.json")
	testkit.Must(t, os.WriteFile(target, []byte("{}"), 0o600))
	testkit.Must(t, os.Symlink(target, link))
	converge(t, daemonJSON(t, link))
	if file, err := host.Files.Get(liveView(t), target); err != nil || file.Mode != 0o600 || !strings.Contains(file.Text(), "devmapper") {
		t.Errorf("the link's target is %q, mode %o, %v", file.Data, file.Mode, err)
	}
}

func TestAbsentForeignFileIsRecordedAsAbsent(t *testing.T) {
	path := filepath.Join(t.TempDir(), "docker", "daemon.json")
	change := converge(t, daemonJSON(t, path))
	want := []engine.Undo{{Kind: engine.UndoFolder, Path: filepath.Dir(path)}, {Kind: engine.UndoFile, Path: path}}
	if diff := cmp.Diff(want, change.Undo[:2]); diff != "" || change.Action != result.Create {
		t.Error(change.Action, diff)
	}
}
