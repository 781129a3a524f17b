package inputs

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/runs/inputs/leaks"
)

const (
	// A tree with fewer files than this is scanned too fast to be worth caching.
	minCachedFiles = 100 // files
	maxCacheAge    = 30 * 24 * time.Hour
)

// cacheKey is a digest of all that a verdict depends on, apart from the rules. No time or inode has a part in it.
type cacheKey [16]byte

func newCacheKey(text []byte) cacheKey {
	digest := sha256.Sum256(text)
	return cacheKey(digest[:])
}

func fileKey(e *entry) cacheKey {
	return newCacheKey(fmt.Appendf(nil, "%s%t/%s", e.digest[:], e.file.InGit, e.file.Name))
}

type storedCache struct {
	Rules string `json:"rules"` // leaks.Version
	Clean []byte `json:"clean"` // keys, one after another
}

var cacheFormat = host.Format[storedCache]{Name: "input scan", Version: 1}

// cache remembers what the last scan of the same host paths found clean. Its errors are ignored, because losing it only
// costs time.
type cache struct {
	path, rules string
	known       map[cacheKey]bool

	mu   sync.Mutex
	kept map[cacheKey]bool
}

// CacheFolder returns the folder for this user's cached scans, or "" if there is none. Root's does not depend on HOME,
// which sudo may have kept from another user.
func CacheFolder() string {
	if os.Geteuid() == 0 {
		return paths.InputScans
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, "sbx", "inputs")
}

func openCache(job config.Job, opts Options) *cache {
	c := &cache{known: map[cacheKey]bool{}, kept: map[cacheKey]bool{}}
	if opts.Cache == "" || len(job.Inputs) == 0 {
		return c
	}
	c.rules = leaks.Version()
	name := newCacheKey(fmt.Appendf(nil, "%q", slices.Sorted(maps.Values(job.Inputs))))
	c.path = filepath.Join(opts.Cache, fmt.Sprintf("%x.json", name))
	stored, _, _ := cacheFormat.ReadNow(c.path) // one that cannot be read is empty
	if stored.Rules == c.rules && len(stored.Clean)%len(cacheKey{}) == 0 {
		for key := range slices.Chunk(stored.Clean, len(cacheKey{})) {
			c.known[cacheKey(key)] = true
		}
	}
	return c
}

func (c *cache) isClean(key cacheKey) bool { return c.known[key] }

func (c *cache) keep(key cacheKey) {
	if c.path == "" {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.kept[key] = true
}

// save stores what this scan found clean, and removes the files of trees that have long been left alone.
func (c *cache) save() {
	if len(c.kept) < minCachedFiles || maps.Equal(c.known, c.kept) {
		return
	}
	stored := storedCache{Rules: c.rules}
	for key := range c.kept {
		stored.Clean = append(stored.Clean, key[:]...)
	}
	_ = cacheFormat.Write(c.path, stored)
	others, _ := filepath.Glob(filepath.Join(filepath.Dir(c.path), "*.json"))
	for _, other := range others {
		if info, err := os.Lstat(other); err == nil && time.Since(info.ModTime()) > maxCacheAge {
			_ = os.Remove(other)
		}
	}
}
