package record

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"sbx/internal/config"
	"sbx/internal/testkit"
)

func TestACappedFileKeepsTheBeginningAndSaysSoOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	rapid.Check(t, func(r *rapid.T) {
		limit := rapid.IntRange(0, 12).Draw(r, "limit")
		file, err := CreateCapped(path, config.Size(limit), nil)
		testkit.Must(t, err)
		defer os.Remove(path)
		defer file.Close()
		want := ""
		for _, piece := range rapid.SliceOf(rapid.StringMatching("[a-z]{0,5}")).Draw(r, "pieces") {
			if n, err := file.Write([]byte(piece)); n != len(piece) || err != nil {
				r.Fatalf("it took %d of %q: %v", n, piece, err)
			}
			want += piece
		}
		if len(want) > limit {
			want = want[:limit] + "\n[sbx: the output has reached its limit, and the rest is not kept]\n"
		}
		if got := testkit.Content(t, path); got != want {
			r.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestACappedFileReportsAFailedWrite(t *testing.T) {
	file, err := CreateCapped(filepath.Join(t.TempDir(), "out"), 10, nil)
	testkit.Must(t, err)
	testkit.Must(t, file.Close())
	if _, err := file.Write([]byte("lost")); err == nil {
		t.Error("the failure was hidden")
	}
}

func TestATailFollowsAFileThroughItsMove(t *testing.T) {
	dir := t.TempDir()
	tail := Tail{Path: filepath.Join(dir, "kept"), Before: filepath.Join(dir, "live")}
	expect := func(want string) {
		t.Helper()
		var got strings.Builder
		if err := tail.CopyTo(&got); err != nil || got.String() != want {
			t.Errorf("got %q, %v; want %q", &got, err, want)
		}
	}
	expect("")
	testkit.Append(t, tail.Before, "one")
	expect("one")
	expect("")
	testkit.Append(t, tail.Before, "two")
	testkit.Must(t, os.Rename(tail.Before, tail.Path))
	expect("two")
}
