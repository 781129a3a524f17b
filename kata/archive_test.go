package kata

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"sbx/internal/config"
	"sbx/internal/testkit"
)

const (
	kernelFile = guestDir + "/vmlinux-6.18.5-177"
	imageFile  = guestDir + "/kata-ubuntu-noble.image"

	shippedBoot = `[hypervisor.firecracker]
# As shipped.
kernel = "/opt/kata/share/kata-containers/vmlinux.container"
image = '/opt/kata/share/kata-containers/kata-containers.img'
kernel_params = "cgroup_no_v1=all systemd.unified_cgroup_hierarchy=1"
`
	shippedProfile = shippedBoot + `jailer_path = ""
enable_annotations = ["kernel_params"]

[agent.kata]
debug_console_enabled = true

[runtime]
disable_guest_seccomp = true
`
)

type entry struct {
	tar.Header
	content string
}

func regular(name, content string) entry {
	return entry{tar.Header{Name: "./opt/kata/" + name, Typeflag: tar.TypeReg, Mode: 0o6777, Size: int64(len(content))}, content}
}

func special(kind byte, name, target string) entry {
	return entry{Header: tar.Header{Name: "./opt/kata/" + name, Typeflag: kind, Linkname: target}}
}

// releaseWith is a release's entries, with the given ones in place of those of the same name, or else at the end.
func releaseWith(changed ...entry) []entry {
	entries := []entry{
		special(tar.TypeDir, "", ""), regular(versionFile, "4.3.1\n"), regular(profileFile, shippedProfile),
		regular(shimFile, "shim"), regular(vmmFile, "vmm"), regular(jailerFile, "jailer"), regular("bin/qemu", "unused"),
		regular(kernelFile, "kernel"), regular(imageFile, "image"), regular(guestDir+"/vmlinux-5.15-1", "unused"),
		special(tar.TypeSymlink, GuestKernel, filepath.Base(kernelFile)), special(tar.TypeSymlink, GuestImage, filepath.Base(imageFile)),
	}
	for _, e := range changed {
		if i := slices.IndexFunc(entries, func(other entry) bool { return other.Name == e.Name }); i >= 0 {
			entries[i] = e
		} else {
			entries = append(entries, e)
		}
	}
	return entries
}

// tarOf ends early at an entry that has less content than it claims.
func tarOf(t testing.TB, entries []entry) []byte {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for _, e := range entries {
		testkit.Must(t, writer.WriteHeader(&e.Header))
		_, err := io.WriteString(writer, e.content)
		testkit.Must(t, err)
		if e.Size > int64(len(e.content)) {
			return archive.Bytes()
		}
	}
	testkit.Must(t, writer.Close())
	return archive.Bytes()
}

func archiveOf(t testing.TB, entries []entry) []byte {
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	testkit.Must(t, err)
	return encoder.EncodeAll(tarOf(t, entries), nil)
}

func digestOf(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func pinned(archive []byte, source string) release {
	return release{config.Kata{Version: "4.3.1", SHA256: digestOf(archive), Source: source, VCPUs: 2, Memory: 3 * config.GiB}}
}

func onDisk(t testing.TB, archive []byte) release {
	path := filepath.Join(t.TempDir(), "kata.tar.zst")
	testkit.Must(t, os.WriteFile(path, archive, 0o600))
	return pinned(archive, path)
}

// stageIn stages a release in a new folder, and checks that a failure leaves nothing there.
func stageIn(t *testing.T, r release, f fetcher) (staged string, err error) {
	t.Helper()
	dir := t.TempDir()
	staged = filepath.Join(dir, "releases", "staged")
	_, err = r.stage(t.Context(), f, staged)
	if left, _ := os.ReadDir(dir); err != nil && len(left) > 0 {
		t.Errorf("%v left %v", err, left)
	}
	return staged, err
}

func expectError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want an error with %q", err, part)
		}
	}
}
