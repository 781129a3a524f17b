//go:build linux

package vm

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"sbx/internal/config"
)

// FetchKata finds the archive that a config names, and downloads it unless it is a file or an intact copy is cached.
func FetchKata(ctx context.Context, release config.Kata, log io.Writer) (Kata, error) {
	if filepath.IsAbs(release.Source) {
		return OpenKata(release.Source)
	}
	archive := filepath.Join(CacheDir, config.KataAsset(release.Version, "amd64"))
	if cached, err := OpenKata(archive); err == nil && cached.SHA256 == release.SHA256 {
		return cached, nil
	}
	say(log, "downloading Kata %s, over a gigabyte, to %s", release.Version, archive)
	if err := download(ctx, release.Source, release.SHA256, archive); err != nil {
		return Kata{}, fmt.Errorf("download Kata: %w", err)
	}
	return OpenKata(archive)
}

// download saves url as destination, which appears only if its SHA-256 is the wanted one.
func download(ctx context.Context, url, wanted, destination string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("get %s: %s", url, response.Status)
	}

	folder := filepath.Dir(destination)
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	pending, err := renameio.TempFile(folder, destination)
	if err != nil {
		return err
	}
	defer func() { _ = pending.Cleanup() }()
	digest := sha256.New()
	if _, err := io.Copy(io.MultiWriter(pending, digest), response.Body); err != nil {
		return fmt.Errorf("get %s: %w", url, err)
	}
	if found := hex.EncodeToString(digest.Sum(nil)); found != wanted {
		return fmt.Errorf("%s has SHA-256 %s, but the pin is %s", url, found, wanted)
	}
	return pending.CloseAtomicallyReplace()
}
