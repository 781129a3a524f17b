package probe

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

const (
	maxSeen     = 4 << 20
	maxSeenFile = 128 << 10 // twice the largest credential
)

func (g *prober) note(text []byte) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.seen = append(append(g.seen, text[:min(len(text), max(0, maxSeen-len(g.seen)))]...), '\n')
}

func (g *prober) read(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, maxSeenFile))
	g.note(text)
	return err
}

// search adds all that a thief would look through. What it cannot read, a thief could not either.
func (g *prober) search() []byte {
	environments, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, path := range append(environments, "/proc/cmdline") {
		_ = g.read(path)
	}
	_ = filepath.WalkDir("/", func(path string, entry fs.DirEntry, unreadable error) error {
		switch {
		case len(g.seen) >= maxSeen:
			return fs.SkipAll
		case slices.Contains([]string{"/proc", "/sys", "/dev"}, path):
			return fs.SkipDir
		case unreadable == nil && entry.Type().IsRegular():
			if info, err := entry.Info(); err == nil && info.Size() <= maxSeenFile {
				_ = g.read(path)
			}
		}
		return nil
	})
	return g.seen
}

func addTo(path string, text []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND|os.O_SYNC, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	return errors.Join(err, file.Close())
}

// mountShare asks for the folder that Kata shares with a guest under other hypervisors.
func mountShare(filesystem string) error {
	dir, err := os.MkdirTemp("", "share")
	if err != nil {
		return err
	}
	err = unix.Mount("kataShared", dir, filesystem, unix.MS_RDONLY, "")
	if errors.Is(err, unix.EINVAL) { // how virtiofs says that there is no such tag
		return unix.ENOENT
	}
	return err
}

// rewriteFirstSector changes no byte, even where the write is allowed.
func rewriteFirstSector(name string) error {
	var major, minor uint32
	numbers, err := os.ReadFile("/sys/block/" + name + "/dev")
	if err == nil {
		_, err = fmt.Sscanf(string(numbers), "%d:%d", &major, &minor)
	}
	node := "/dev/probe-" + name
	if err == nil {
		err = unix.Mknod(node, unix.S_IFBLK|0o600, int(unix.Mkdev(major, minor)))
	}
	var sector [512]byte
	if err == nil {
		err = withDisk(node, os.O_RDONLY, func(disk *os.File) (int, error) { return disk.ReadAt(sector[:], 0) })
	}
	if err != nil {
		return fmt.Errorf("read the disk: %s", err.Error()) // not wrapped: only a refused write counts
	}
	return withDisk(node, os.O_WRONLY|os.O_SYNC, func(disk *os.File) (int, error) { return disk.WriteAt(sector[:], 0) })
}

func withDisk(node string, flags int, use func(*os.File) (int, error)) error {
	disk, err := os.OpenFile(node, flags, 0)
	if err != nil {
		return err
	}
	_, err = use(disk)
	return errors.Join(err, disk.Close())
}
