//go:build linux

package vm

import (
	"archive/tar"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/zstd"
)

// Kata is a release archive for the VM to install.
type Kata struct {
	Path    string // on the outer machine
	Version string
	SHA256  string
}

// OpenKata reads the version and digest of a .tar.zst release archive.
func OpenKata(archive string) (Kata, error) {
	archive, err := filepath.Abs(archive)
	if err != nil {
		return Kata{}, err
	}
	file, err := os.Open(archive)
	if err != nil {
		return Kata{}, err
	}
	defer file.Close()

	digest := sha256.New()
	version, err := readVersion(io.TeeReader(file, digest))
	if err == nil {
		_, err = io.Copy(digest, file)
	}
	if err != nil {
		return Kata{}, fmt.Errorf("read %s: %w", archive, err)
	}
	return Kata{
		Path:    archive,
		Version: version,
		SHA256:  hex.EncodeToString(digest.Sum(nil)),
	}, nil
}

func readVersion(archive io.Reader) (string, error) {
	// With no concurrency the decoder never reads behind the caller's back.
	decoder, err := zstd.NewReader(archive, zstd.WithDecoderConcurrency(1))
	if err != nil {
		return "", err
	}
	defer decoder.Close()
	members := tar.NewReader(decoder)
	for {
		member, err := members.Next()
		if errors.Is(err, io.EOF) {
			return "", errors.New("it has no opt/kata/VERSION")
		} else if err != nil {
			return "", err
		}
		if path.Clean(member.Name) == "opt/kata/VERSION" {
			version, err := io.ReadAll(io.LimitReader(members, 64))
			return strings.TrimSpace(string(version)), err
		}
	}
}

// URL is where the VM finds the archive.
func (k Kata) URL() string { return "https://" + ReleasesName + k.urlPath() }

func (k Kata) urlPath() string { return "/kata-" + k.Version + "-amd64.tar.zst" }

// ServeHTTP serves the archive at the path of its URL.
func (k Kata) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != k.urlPath() {
		http.NotFound(w, r)
		return
	}
	http.ServeFile(w, r, k.Path)
}
