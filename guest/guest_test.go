package guest

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

// Await with no address does nothing, so this is harmless even without the guard.
func TestNoVerbRunsOutsideAGuest(t *testing.T) {
	err := Run(t.Context(), []string{string(Await)}, strings.NewReader(""), io.Discard)
	if err == nil || !strings.Contains(err.Error(), "only inside a guest") {
		t.Errorf("got %v", err)
	}
}

// listing gives each file as name=content, and each folder as its name.
func listing(t *testing.T, dir string) (entries []string) {
	t.Helper()
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			entries = append(entries, name)
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, name))
		entries = append(entries, name+"="+string(data))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return entries[1:]
}

func TestPlaceCopiesAsCpDoes(t *testing.T) {
	for _, c := range []struct {
		destination string
		failure     error
		want        []string
	}{
		{"folder", nil, []string{"file=old", "folder", "folder/notes=new"}},
		{"made/", nil, []string{"file=old", "folder", "made", "made/notes=new"}},
		{"renamed", nil, []string{"file=old", "folder", "renamed=new"}},
		{"file", nil, []string{"file=new", "folder"}},
		{"file", io.ErrUnexpectedEOF, []string{"file=old", "folder"}},
	} {
		dir := t.TempDir()
		if err := os.CopyFS(dir, fstest.MapFS{"file": {Data: []byte("old")}, "folder": {Mode: fs.ModeDir}}); err != nil {
			t.Fatal(err)
		}
		err := unpackTo("notes", dir+"/"+c.destination, func(into string) error {
			return errors.Join(os.CopyFS(into, fstest.MapFS{"notes": {Data: []byte("new")}}), c.failure)
		})
		if got := listing(t, dir); !errors.Is(err, c.failure) || !slices.Equal(got, c.want) {
			t.Errorf("to %s: %q, %v", c.destination, got, err)
		}
	}
}
