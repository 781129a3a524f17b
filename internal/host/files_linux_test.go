package host

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"sbx/internal/testkit"
)

func TestOnlyAMissingFolderIsEmpty(t *testing.T) {
	dir, v := writeTree(t, map[string]string{"b": "", "a/inner": ""}), NewView(t.Context())
	if names, err := Folders.Get(v, dir); err != nil || !slices.Equal(names, []string{"a", "b"}) {
		t.Errorf("got %q, %v", names, err)
	}
	if names, err := Folders.Get(v, dir+"/missing"); err != nil || names != nil {
		t.Errorf("missing: got %q, %v", names, err)
	}
	if _, err := Folders.Get(v, dir+"/b"); err == nil {
		t.Error("a file was listed as a folder")
	}
}

func TestOnlyAMissingPathHasNoStatAndNoACL(t *testing.T) {
	dir, v := writeTree(t, map[string]string{"file": "", "loop": "->loop"}), NewView(t.Context())
	for name, unreadable := range map[string]bool{"missing": false, "loop/inner": true} {
		stat, statErr := Stats.Get(v, filepath.Join(dir, name))
		hasACL, aclErr := HasACL.Get(v, filepath.Join(dir, name))
		if stat.Exists || hasACL || (statErr != nil) != unreadable || (aclErr != nil) != unreadable {
			t.Errorf("%s: got %+v, %v and %t, %v", name, stat, statErr, hasACL, aclErr)
		}
	}
}

func TestAPathThatIsNotThereIsOnItsAncestorsFilesystem(t *testing.T) {
	dir, v := writeTree(t, map[string]string{"loop": "->loop"}), NewView(t.Context())
	want, err := Filesystems.Get(v, dir)
	testkit.Must(t, err)
	if got, err := Filesystems.Get(v, dir+"/not/yet"); err != nil || got.ID != want.ID || got.Type != want.Type {
		t.Errorf("got %+v, %v, want %+v", got, err, want)
	}
	if got, err := Filesystems.Get(v, dir+"/loop"); err == nil {
		t.Errorf("a loop of links gave %+v", got)
	}
}

func TestRewriteKeepsTheModeAndWritesThroughALink(t *testing.T) {
	dir := writeTree(t, map[string]string{"target": "old", "link": "->target"})
	for name, c := range map[string]struct {
		written string
		mode    fs.FileMode
	}{"link": {"target", 0o600}, "absent": {"absent", 0o644}} {
		current, err := Files.Get(NewView(t.Context()), filepath.Join(dir, name))
		testkit.Must(t, err)
		testkit.Must(t, Rewrite(filepath.Join(dir, name), []byte("new\n"), current))
		if got, err := Files.Get(NewView(t.Context()), filepath.Join(dir, c.written)); err != nil || got.Text() != "new" || got.Mode != c.mode {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestWriteLinkReplacesALink(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "link")
	for _, want := range []string{"first", "second"} {
		testkit.Must(t, WriteLink(path, want))
		if got, err := os.Readlink(path); got != want {
			t.Errorf("got %q, %v, want %s", got, err, want)
		}
	}
}

func TestRemoveSparesAFolderWithContentAndRemoveTreeFollowsNoLink(t *testing.T) {
	dir := writeTree(t, map[string]string{"tree/a/file": "", "tree/link": "->../kept", "kept/file": ""})
	testkit.Must(t, Remove(dir+"/missing"))
	if Remove(dir+"/tree") == nil {
		t.Error("Remove took a folder with content")
	}
	testkit.Must(t, RemoveTree(dir+"/tree"))
	if left, _ := filepath.Glob(dir + "/*/*"); !slices.Equal(left, []string{dir + "/kept/file"}) {
		t.Errorf("%q is left", left)
	}
}

func TestSyncTreeSkipsLinksAndReportsAMissingFolder(t *testing.T) {
	dir := writeTree(t, map[string]string{"a/file": "", "dangling": "->nothing"})
	testkit.Must(t, SyncTree(dir))
	if err := SyncTree(dir + "/missing"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestOnlyAWritesOwnTemporaryFilesAreLeftovers(t *testing.T) {
	v := SeededView()
	Folders.Seed(v, "/etc", []string{".conf123456789", ".conf1", ".conf.swp", ".conf12345.bak", ".other123456789", "conf", "conf123456789"}, nil)
	if got, err := LeftoverTempFiles(v, "/etc/conf"); err != nil || !slices.Equal(got, []string{"/etc/.conf123456789"}) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestARecordTooLargeToReadIsNotWritten(t *testing.T) {
	path := filepath.Join(t.TempDir(), "record")
	err := Format[string]{Name: "text", Version: 1}.Write(path, strings.Repeat("a", MaxFileSize))
	if _, statErr := os.Stat(path); err == nil || !errors.Is(statErr, fs.ErrNotExist) {
		t.Errorf("got %v, and the file gives %v", err, statErr)
	}
}

func TestOnlyAMissingFileHasNoDigest(t *testing.T) {
	dir := writeTree(t, map[string]string{"loop": "->loop"})
	var cache digestCache
	for name, unreadable := range map[string]bool{"missing": false, "loop": true, ".": true} {
		if sum, err := cache.digest(filepath.Join(dir, name), time.Now()); sum != "" || (err != nil) != unreadable {
			t.Errorf("%s: got %q, %v", name, sum, err)
		}
	}
}
