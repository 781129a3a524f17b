package host

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"sbx/internal/testkit"
)

func TestACachedDigestCountsOnlyWhileTheWholeStampMatches(t *testing.T) {
	path := filepath.Join(t.TempDir(), "binary")
	testkit.Must(t, os.WriteFile(path, []byte("content"), 0o600))
	stat, err := Stats.Get(NewView(t.Context()), path)
	testkit.Must(t, err)
	s, actual := stat.Stamp, fmt.Sprintf("%x", sha256.Sum256([]byte("content")))
	for stamp, want := range map[Stamp]string{
		s: "cached", {s.Inode + 1, s.Size, s.Changed}: actual, {s.Inode, s.Size + 1, s.Changed}: actual, {s.Inode, s.Size, s.Changed - 1}: actual,
	} {
		cache := digestCache{entries: map[string]stampedDigest{path: {stamp, "cached"}}}
		if got, err := cache.digest(path, time.Now()); got != want || err != nil {
			t.Errorf("%+v: got %s, %v, want %s", stamp, got, err, want)
		}
	}
}

func TestAFileIsCachedOnlyOnceAWriteWouldMoveItsStamp(t *testing.T) {
	path := filepath.Join(t.TempDir(), "binary")
	testkit.Must(t, os.WriteFile(path, nil, 0o600))
	written, err := os.Stat(path)
	testkit.Must(t, err)
	// Anyone can set the modification time back, so it must not be what counts.
	testkit.Must(t, os.Chtimes(path, time.Unix(1, 0), time.Unix(1, 0)))
	for age, want := range map[time.Duration]int{0: 0, 24 * time.Hour: 1} {
		var cache digestCache
		if _, err := cache.digest(path, written.ModTime().Add(age)); err != nil || len(cache.entries) != want {
			t.Errorf("after %s: %v, %v", age, cache.entries, err)
		}
	}
}

func TestVersion1DigestCacheOpensWhole(t *testing.T) {
	const path = "testdata/digests-v1.json"
	sample, _ := os.ReadFile(path)
	entries, _, err := digestFormat.ReadNow(path)
	if again, _ := digestFormat.Encode(entries); err != nil || string(again) != string(sample) {
		t.Errorf("it came back as %s, %v", again, err)
	}
}
