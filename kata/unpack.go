package kata

import (
	"archive/tar"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/errgroup"
)

const (
	maxKeptSize     = 2 << 30  // all that is written; a real release needs about 400 MB
	maxUnpackedSize = 32 << 30 // all that is decompressed
	maxMembers      = 100_000
	maxWindow       = 64 << 20

	// blocksAhead keeps the decoder busy while the archive is hashed and files are written. Its default is one block for each core.
	blocksAhead = 16
	maxSyncing  = 8
)

var (
	requiredFiles = []string{shimFile, vmmFile, jailerFile, profileFile, versionFile}
	guestLinks    = []string{GuestKernel, GuestImage}

	// usualGuestFile matches the usual names of the kernel and the image. Such files are kept even before a link names them,
	// which saves reading the archive twice.
	usualGuestFile = regexp.MustCompile(`^` + guestDir + `/(vmlinux-[0-9.]+-[0-9]+|kata-[a-z]+-[a-z0-9.]+\.image)$`)
)

// unpacker writes what Firecracker needs of an archive, and nothing else, under one root.
type unpacker struct {
	root    *os.Root
	members map[string]member
	kept    int64
	syncing errgroup.Group // syncs files in the background, so that reading need not wait for the disk
}

func newUnpacker(root *os.Root) *unpacker {
	u := &unpacker{root: root, members: map[string]member{}}
	u.syncing.SetLimit(maxSyncing)
	return u
}

func (u *unpacker) unpack(compressed io.Reader) error {
	stream, err := zstd.NewReader(compressed, zstd.WithDecoderMaxWindow(maxWindow), zstd.WithDecoderConcurrency(blocksAhead))
	if err != nil {
		return err
	}
	defer stream.Close()
	return u.unpackTar(io.LimitReader(stream, maxUnpackedSize))
}

// unpackTar returns once all that it wrote is on the disk.
func (u *unpacker) unpackTar(stream io.Reader) error {
	err := u.writeMembers(stream)
	return errors.Join(err, u.syncing.Wait())
}

func (u *unpacker) writeMembers(stream io.Reader) error {
	archive := tar.NewReader(stream)
	seen := map[string]bool{}
	for range maxMembers {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("it is cut short, or is not a .tar.zst: %w", err)
		}
		if path.IsAbs(header.Name) || slices.Contains(strings.Split(header.Name, "/"), "..") {
			return fmt.Errorf("the member %q points outside the archive", header.Name)
		}
		name, inKata := strings.CutPrefix(path.Clean(header.Name), "opt/kata/")
		if !inKata || !u.wants(name) {
			continue
		}
		if seen[name] {
			return fmt.Errorf("it holds %s twice", name)
		}
		seen[name] = true
		if _, done := u.members[name]; done {
			// The first reading of the archive has written it.
			continue
		}
		err = u.write(name, header, archive)
		if errors.Is(err, io.ErrUnexpectedEOF) {
			return fmt.Errorf("it is cut short, in %s: %w", name, err)
		} else if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return fmt.Errorf("it has more than %d members", maxMembers)
}

func (u *unpacker) wants(name string) bool {
	return u.needs(name) || usualGuestFile.MatchString(name)
}

func (u *unpacker) needs(name string) bool {
	return slices.Contains(requiredFiles, name) || slices.Contains(guestLinks, name) || name == "versions.yaml" ||
		slices.Contains(manifest{Members: u.members}.guestFiles(), name) && name != guestDir
}

func (u *unpacker) write(name string, header *tar.Header, content io.Reader) error {
	if err := u.root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	if slices.Contains(guestLinks, name) {
		target := path.Clean(header.Linkname)
		if header.Typeflag != tar.TypeSymlink || strings.Contains(target, "/") || strings.HasPrefix(target, ".") {
			return fmt.Errorf("it must be a link to a file beside it, not %q", header.Linkname)
		}
		u.members[name] = member{Link: target}
		return u.root.Symlink(target, name)
	}
	if header.Typeflag != tar.TypeReg {
		return errors.New("it must be a regular file")
	}
	if header.Size > maxKeptSize-u.kept {
		return fmt.Errorf("it would take the installed files past %d GiB", maxKeptSize>>30)
	}
	u.kept += header.Size
	mode := fs.FileMode(0o644)
	if path.Dir(name) == "bin" {
		mode = 0o755
	}
	file, err := u.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	hash := sha256.New()
	_, err = io.Copy(io.MultiWriter(file, hash), content)
	u.members[name] = member{SHA256: hex.EncodeToString(hash.Sum(nil)), Mode: mode}
	u.syncing.Go(func() error { return errors.Join(file.Sync(), file.Close()) })
	return err
}

// skippedGuestFile reports whether a link's target has not been written, as happens if it comes before the link in the archive.
func (u *unpacker) skippedGuestFile() bool {
	return slices.ContainsFunc(manifest{Members: u.members}.guestFiles(), func(name string) bool {
		return name != guestDir && u.members[name].SHA256 == ""
	})
}

// finish checks that every required member was found, and removes the files that no link turned out to name.
func (u *unpacker) finish() error {
	for _, name := range slices.Concat(requiredFiles, guestLinks) {
		if _, found := u.members[name]; !found {
			return fmt.Errorf("the archive has no %s: from Kata 4.1 on, Firecracker is in the kata-go-static asset, and not in kata-static", name)
		}
	}
	if u.skippedGuestFile() {
		return fmt.Errorf("in the archive, %s or %s leads to no file", GuestKernel, GuestImage)
	}
	for name := range u.members {
		if !u.needs(name) {
			delete(u.members, name)
			if err := u.root.Remove(name); err != nil {
				return err
			}
		}
	}
	return nil
}
