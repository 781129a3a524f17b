package host

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"sbx/internal/testkit"
)

var countFormat = Format[int]{Name: "count", Version: 2}

func TestARecordIsPrivateAndComesBack(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "count.json")
	if _, found, err := countFormat.ReadNow(path); found || err != nil {
		t.Fatalf("before the write: %t, %v", found, err)
	}
	testkit.Must(t, Format[int]{Name: "count", Version: 1}.Write(path, 7))
	info, err := os.Stat(path)
	testkit.Must(t, err)
	if got, found, err := countFormat.ReadNow(path); got != 7 || !found || err != nil || info.Mode() != 0o600 {
		t.Errorf("got %d, %t, %v, mode %s", got, found, err, info.Mode())
	}
}

func TestADamagedOrNewerRecordIsAnError(t *testing.T) {
	for text, want := range map[string]string{
		``: "damaged",
		`{"format": "count", "version": 1, "data": 7`:    "damaged",
		`{"format": "other", "version": 1, "data": 7}`:   "not an sbx count",
		`{"format": "count", "data": 7}`:                 "damaged",
		`{"format": "count", "version": 1}`:              "damaged",
		`{"format": "count", "version": 1, "data": "7"}`: "damaged",
		`{"format": "count", "version": 3, "data": 7}`:   "use the newer sbx",
	} {
		v := SeededView()
		Files.Seed(v, "/record", File{Exists: true, Data: []byte(text)}, nil)
		if _, found, err := countFormat.Read(v, "/record"); found || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %t, %v, want %q", text, found, err, want)
		}
	}
}

func TestAFailedWriteLeavesTheOldFileAndNothingElse(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "file")
	testkit.Must(t, WriteFile(path, strings.NewReader("old"), 0o644))
	err := WriteFile(path, io.MultiReader(strings.NewReader("new"), iotest.ErrReader(fs.ErrClosed)), 0o644)
	content, _ := os.ReadFile(path)
	if entries, _ := os.ReadDir(dir); err == nil || string(content) != "old" || len(entries) != 1 {
		t.Errorf("got %v, %q in %v", err, content, entries)
	}
}
