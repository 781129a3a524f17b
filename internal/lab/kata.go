//go:build linux

package lab

import (
	"archive/tar"
	"context"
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

// KataVariable is the environment variable that chooses the lab's Kata: the
// path of a release archive, or "stand-in".
const KataVariable = "SBX_LAB_KATA"

// Kata is a release archive for the lab's host to install.
type Kata struct {
	Path    string // on the outer machine
	Version string
	SHA256  string
	StandIn bool // its shim is runc, so it starts no VM
}

// ChooseKata returns the archive that KataVariable names or, if that is unset,
// the one from fallback: StandInKata or PinnedKata.
func ChooseKata(ctx context.Context, fallback func(context.Context) (Kata, error)) (Kata, error) {
	switch choice := os.Getenv(KataVariable); choice {
	case "":
		return fallback(ctx)
	case "stand-in":
		return StandInKata(ctx)
	default:
		kata, err := OpenKata(choice)
		if err != nil {
			return Kata{}, fmt.Errorf(`%s must name a .tar.zst of Kata or be "stand-in": %w`, KataVariable, err)
		}
		return kata, nil
	}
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
		StandIn: version == standInVersion,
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

// String says whether the archive gives real microVMs.
func (k Kata) String() string {
	if k.StandIn {
		return "using the STAND-IN for Kata: its shim is runc, so there are no microVMs and the VM-boundary probes must fail"
	}
	return fmt.Sprintf("using Kata %s from %s, with real microVMs", k.Version, k.Path)
}

// URL is where the lab's host finds the archive.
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
