package kata

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/modules"
)

// member is an installed file or link, as it was in the verified archive.
type member struct {
	SHA256 string      `json:"sha256,omitempty"`
	Mode   fs.FileMode `json:"mode,omitempty"`
	Link   string      `json:"link,omitempty"`
}

// manifest lists what was installed from one archive.
type manifest struct {
	Archive string            `json:"archive"` // its SHA-256
	Members map[string]member `json:"members"`
}

var manifestFormat = host.Format[manifest]{Name: "Kata manifest", Version: 1}

// guestFiles are the kernel and the image that every VM boots from.
func (m manifest) guestFiles() []string {
	return []string{filepath.Join(guestDir, m.Members[GuestKernel].Link), filepath.Join(guestDir, m.Members[GuestImage].Link)}
}

// complete reports whether the manifest has a digest for every required file. A file that it left out would never be checked.
func (m manifest) complete() bool {
	return !slices.ContainsFunc(slices.Concat(requiredFiles, m.guestFiles()), func(name string) bool { return m.Members[name].SHA256 == "" })
}

// inspect compares the release's folder with its manifest, and returns the differences. Any difference means installing it again.
// A manifest that is missing or damaged is a difference, and one that cannot be read is an error.
func (r release) inspect(v *host.View) (manifest, []result.Field, error) {
	return r.inspectIn(v, r.dir())
}

func (r release) inspectIn(v *host.View, root string) (m manifest, differences []result.Field, err error) {
	if _, err := host.Files.Get(v, filepath.Join(root, manifestFile)); err != nil {
		return m, nil, err
	}
	m, _, readErr := manifestFormat.Read(v, filepath.Join(root, manifestFile))
	if readErr != nil || m.Archive != r.SHA256 || !m.complete() {
		return m, []result.Field{{Name: root, New: "from " + r.Source}}, nil
	}
	var found engine.Change
	folders := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(m.Members)) {
		path, want := filepath.Join(root, name), m.Members[name]
		for dir := filepath.Dir(path); dir != paths.KataReleases && dir != "/"; dir = filepath.Dir(dir) {
			folders[dir] = true
		}
		if err := compareMember(v, &found, path, want); err != nil {
			return m, nil, err
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(folders)) {
		stat, err := host.Stats.Get(v, dir)
		if err != nil {
			return m, nil, err
		}
		modules.DiffersInAccess(&found, dir, stat.Mode, 0o755, stat.UID)
	}
	return m, found.Fields, nil
}

func compareMember(v *host.View, found *engine.Change, path string, want member) error {
	stat, err := host.Stats.Get(v, path)
	switch {
	case err != nil:
		return err
	case want.Link != "":
		found.Differs(path, stat.Link, want.Link)
	case stat.Type != unix.S_IFREG:
		found.Differs(path, "", "sha256:"+want.SHA256)
	default:
		digest, err := installedDigest(v, path)
		if err != nil {
			return err
		}
		found.Differs(path, "sha256:"+digest, "sha256:"+want.SHA256)
		modules.DiffersInAccess(found, path, stat.Mode, want.Mode, stat.UID)
	}
	return nil
}

// installedDigest returns a file's digest. For the profile it hashes the same bytes that the config is rendered from, so that the two cannot disagree.
func installedDigest(v *host.View, path string) (string, error) {
	if !strings.HasSuffix(path, profileFile) {
		return host.Digests.Get(v, path)
	}
	profile, err := host.Files.Get(v, path)
	return contentDigest(profile), err
}

func contentDigest(file host.File) string { return fmt.Sprintf("%x", sha256.Sum256(file.Data)) }

func (m manifest) kernelVersion() string {
	return strings.TrimPrefix(m.Members[GuestKernel].Link, "vmlinux-")
}
