package kata

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"sbx/internal/host"
)

// A release is unpacked into a private folder, and gets the staged name only once its digest has matched.
const (
	stagedSuffix  = ".staged"
	partialSuffix = ".partial"
)

// maxArchiveSize is twice the size of the largest file that upstream can publish.
const maxArchiveSize = 4 << 30

// DigestError says that an archive is not the pinned one.
type DigestError struct {
	Source    string
	Want, Got string
	Size      int64
}

func (e *DigestError) Error() string {
	return fmt.Sprintf("%s is not the pinned archive, so nothing was installed\n  pinned sha256: %s\n  actual sha256: %s (%d bytes)\n"+
		"If it was cut short, get it again. Otherwise compare both with the digest that upstream lists for the release", e.Source, e.Want, e.Got, e.Size)
}

// stage fetches, verifies and unpacks the release into the folder staged. If it fails, it leaves nothing behind.
func (r release) stage(ctx context.Context, f fetcher, staged string) (discard func(), err error) {
	parent, partial := filepath.Dir(staged), staged+partialSuffix
	_, err = os.Stat(parent)
	makesParent := err != nil
	discard = func() {
		_ = os.RemoveAll(partial)
		_ = os.RemoveAll(staged)
		if makesParent {
			// This fails, as intended, once a release is installed in the folder.
			_ = os.Remove(parent)
		}
	}
	// Remove what an interrupted apply may have left.
	discard()
	if err := r.unpackAndRename(ctx, f, partial, staged); err != nil {
		discard()
		if errors.Is(err, syscall.ENOSPC) {
			err = fmt.Errorf("the disk that holds %s is full: free some space (%w)", parent, err)
		}
		return nil, err
	}
	return discard, nil
}

func (r release) unpackAndRename(ctx context.Context, f fetcher, partial, staged string) error {
	if err := os.MkdirAll(filepath.Dir(partial), 0o755); err != nil {
		return err
	}
	if err := os.Mkdir(partial, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(partial)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()

	u := newUnpacker(root)
	if err := r.readVerified(ctx, f, u.unpack); err != nil {
		return err
	}
	if u.skippedGuestFile() {
		// Read the archive again, now that the links' targets are known.
		if err := r.readVerified(ctx, f, u.unpack); err != nil {
			return err
		}
	}
	if err := u.finish(); err != nil {
		return err
	}
	if err := r.checkContents(root); err != nil {
		return err
	}
	if err := manifestFormat.Write(filepath.Join(partial, manifestFile), manifest{r.SHA256, u.members}); err != nil {
		return err
	}
	for _, dir := range []string{"bin", guestDir, filepath.Dir(profileFile)} {
		if err := host.Sync(filepath.Join(partial, dir)); err != nil {
			return err
		}
	}
	if err := os.Chmod(partial, 0o755); err != nil {
		return err
	}
	return os.Rename(partial, staged)
}

// readVerified streams the archive to consume, and hashes the same bytes. If the digest is wrong it returns a DigestError
// in place of any error from consume, because the wrong archive explains that error too.
func (r release) readVerified(ctx context.Context, f fetcher, consume func(io.Reader) error) error {
	source, err := f.open(ctx, r.Source)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()

	pipeOut, pipeIn := io.Pipe()
	consumed := make(chan error, 1)
	go func() {
		err := consume(pipeOut)
		if errors.Is(err, syscall.ENOSPC) {
			pipeOut.CloseWithError(err)
		}
		_, _ = io.Copy(io.Discard, pipeOut)
		consumed <- err
	}()
	hash := sha256.New()
	size, err := io.CopyBuffer(io.MultiWriter(hash, pipeIn), io.LimitReader(source, maxArchiveSize+1), make([]byte, 256<<10))
	pipeIn.CloseWithError(err)
	consumeErr := <-consumed
	switch got := hex.EncodeToString(hash.Sum(nil)); {
	case err != nil:
		return fmt.Errorf("read %s: %w", r.Source, err)
	case size > maxArchiveSize:
		return fmt.Errorf("%s is larger than %d GiB, which no Kata release is", r.Source, maxArchiveSize>>30)
	case got != r.SHA256:
		return &DigestError{r.Source, r.SHA256, got, size}
	case consumeErr != nil:
		return fmt.Errorf("%s has the pinned digest, but is not a usable Kata release: %w", r.Source, consumeErr)
	}
	return nil
}

// checkContents checks the version and the profile of an unpacked release, so that a bad one fails before the host changes.
func (r release) checkContents(root *os.Root) error {
	version, err := root.ReadFile(versionFile)
	if err != nil {
		return err
	}
	if got := strings.TrimSpace(string(version)); got != r.Version {
		return fmt.Errorf("%s holds Kata %.20q, and kata.version is %s: make them agree", r.Source, got, r.Version)
	}
	profile, err := root.ReadFile(profileFile)
	if err == nil {
		_, err = r.render(profile)
	}
	return err
}
