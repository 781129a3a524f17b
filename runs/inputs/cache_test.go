package inputs

import (
	"bytes"
	"crypto/sha256"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"sbx/internal/config"
	"sbx/runs/inputs/leaks"
)

const manyFiles = "for i in $(seq 100); do echo $i >$i; done; "

func TestTheCacheGivesNoFalsePass(t *testing.T) {
	for name, c := range map[string]struct {
		change func(dir string, job *config.Job, opts *Options) error
		want   string
	}{
		"an edit that keeps size and time": {want: "github-pat", change: func(dir string, _ *config.Job, _ *Options) error {
			before, _ := os.Stat(dir + "/p/a")
			check(t, os.WriteFile(dir+"/p/a", []byte(token), 0o600))
			return os.Chtimes(dir+"/p/a", before.ModTime(), before.ModTime())
		}},
		"a new name": {want: "b.env", change: func(dir string, _ *config.Job, _ *Options) error { return os.Rename(dir+"/p/1", dir+"/p/b.env") }},
		"a new credential": {want: "this host's credential", change: func(_ string, _ *config.Job, opts *Options) error {
			opts.Stored = []string{"0000000000"}
			return nil
		}},
		"a shorter allow_secrets": {want: `would bring back "gone"`, change: func(_ string, job *config.Job, _ *Options) error {
			job.AllowSecrets = nil
			return nil
		}},
	} {
		t.Run(name, func(t *testing.T) {
			dir := build(t, manyFiles+`printf %040d 0 >a; git init -q; echo $TOKEN >gone; commit; mv gone kept`)
			job, opts := verdictCase{allow: "kept"}.job(dir), Options{Cache: dir + "/cache"}
			_, err := Scan(t.Context(), job, opts)
			check(t, err)
			check(t, c.change(dir, &job, &opts))
			_, err = Scan(t.Context(), job, opts)
			wantError(t, err, c.want)
		})
	}
}

func TestTheCacheGivesHistoryNoFalsePass(t *testing.T) {
	for name, change := range map[string]func(dir string, job *config.Job, opts *Options){
		"a new exclude":    func(_ string, job *config.Job, _ *Options) { job.Exclude = append(job.Exclude, ".env") },
		"a new credential": func(_ string, _ *config.Job, opts *Options) { opts.Stored = []string{"hunter2"} },
		"a newly excluded file": func(dir string, _ *config.Job, _ *Options) {
			check(t, os.WriteFile(dir+"/p/old.env", []byte("A=c"), 0o600))
		},
		"a new object": func(dir string, _ *config.Job, _ *Options) {
			check(t, exec.Command("git", "-C", dir+"/p", "hash-object", "-w", "../token").Run())
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := build(t, manyFiles+`echo $TOKEN >../token; git init -q; echo A=b >old.env; commit; rm old.env; commit; bury
				echo A=hunter2 >.env; commit; rm .env; commit`)
			job, opts := verdictCase{exclude: "old.env"}.job(dir), Options{Cache: dir + "/cache"}
			_, err := Scan(t.Context(), job, opts)
			check(t, err)
			change(dir, &job, &opts)
			_, err = Scan(t.Context(), job, opts)
			wantError(t, err, "would bring back")
		})
	}
}

// A cache that is made to vouch for a token shows whether the file is scanned.
func TestACleanFileIsNotScannedAgainUnderTheSameRules(t *testing.T) {
	dir := build(t, manyFiles)
	job, opts := verdictCase{}.job(dir), Options{Cache: dir + "/cache"}
	_, err := Scan(t.Context(), job, opts)
	check(t, err)
	files, _ := filepath.Glob(dir + "/cache/*")
	if len(files) != 1 {
		t.Fatalf("the cache holds %q", files)
	}
	check(t, os.WriteFile(dir+"/p/a", []byte(token), 0o600))
	key := fileKey(&entry{digest: sha256.Sum256([]byte(token)), file: leaks.File{Name: "a"}})
	for _, c := range []struct {
		stored storedCache
		passes bool
	}{{storedCache{leaks.Version(), key[:]}, true}, {storedCache{"older", key[:]}, false}, {storedCache{leaks.Version(), append(key[:], 0)}, false}} {
		check(t, cacheFormat.Write(files[0], c.stored))
		if _, err := Scan(t.Context(), job, opts); (err == nil) != c.passes {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestVersion1OfTheCacheOpens(t *testing.T) {
	stored, _, err := cacheFormat.ReadNow("testdata/scan-v1.json")
	check(t, err)
	if stored.Rules != "0123abcd" || !bytes.Equal(stored.Clean, []byte("0123456789abcdef")) {
		t.Errorf("got %+v", stored)
	}
}

func TestMemoryDoesNotGrowWithAFile(t *testing.T) {
	dir := tree(t, map[string]string{"a": "warm up"})
	scan(t, dir)
	check(t, os.Truncate(dir+"/a", 64<<20))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	scan(t, dir)
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; used > 4<<20 {
		t.Errorf("%d bytes were allocated", used)
	}
}
