package host

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"sbx/internal/paths"
)

type stampedDigest struct {
	Stamp  Stamp  `json:"stamp"`
	SHA256 string `json:"sha256"`
}

var digestFormat = Format[map[string]stampedDigest]{"digest cache", 1}

// stampResolution is how long ago a file must have changed for its digest to be cached. A second write within
// one tick of the filesystem's clock would not change the stamp.
const stampResolution = 2 * time.Second

// digestCache remembers the digests of files that have not changed, which saves hashing hundreds of megabytes.
type digestCache struct {
	mu      sync.Mutex
	load    sync.Once
	entries map[string]stampedDigest
}

var digests = &digestCache{}

// Digests gives the SHA-256 of a file, through any links, or "" if it is not there.
var Digests = NewKeyed(func(v *View, path string) (string, error) {
	digests.load.Do(func() {
		// An unreadable cache only means that every file is hashed.
		digests.entries, _, _ = digestFormat.Read(v, paths.Digests)
	})
	return digests.digest(path, time.Now())
})

func (c *digestCache) digest(path string, now time.Time) (string, error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	defer func() { _ = f.Close() }()
	stat, err := statx(int(f.Fd()), "", unix.AT_EMPTY_PATH)
	if err != nil {
		return "", err
	}
	if sum, known := c.lookup(stat.Stamp); known {
		return sum, nil
	}
	hash := sha256.New()
	if _, err := io.Copy(hash, f); err != nil {
		return "", err
	}
	sum := hex.EncodeToString(hash.Sum(nil))
	if now.Sub(time.Unix(0, stat.Stamp.Changed)) > stampResolution {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.entries == nil {
			c.entries = map[string]stampedDigest{}
		}
		c.entries[path] = stampedDigest{stat.Stamp, sum}
	}
	return sum, nil
}

// lookup finds a cached digest by stamp and ignores the path, because one file can have several names, such as /proc/self/exe.
func (c *digestCache) lookup(stamp Stamp) (sum string, known bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, entry := range c.entries {
		if entry.Stamp == stamp {
			return entry.SHA256, true
		}
	}
	return "", false
}

// DistrustStoredDigests makes this process hash each file itself. Call it before the first view.
func DistrustStoredDigests() { digests.load.Do(func() {}) }

// StoreDigests keeps the digests computed so far for later commands.
func StoreDigests() error {
	digests.mu.Lock()
	entries := maps.Clone(digests.entries)
	digests.mu.Unlock()
	return digestFormat.Write(paths.Digests, entries)
}
