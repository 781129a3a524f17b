//go:build linux

package docker

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"sbx/internal/testkit"

	content "github.com/containerd/containerd/api/services/content/v1"
	"github.com/moby/moby/api/types/image"
	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/sys/unix"
)

func untar(t *testing.T, archive io.Reader) map[string]string {
	t.Helper()
	files := map[string]string{}
	reader := tar.NewReader(archive)
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		testkit.Must(t, err)
		data, err := io.ReadAll(reader)
		testkit.Must(t, err)
		files[header.Name] = string(data)
	}
}

func TestADerivedImageIsItsBasePlusOneLayerAndNoVolume(t *testing.T) {
	spool, layer, err := spoolLayer(t.TempDir(), func(w io.Writer) error {
		_, err := io.WriteString(w, "layer")
		return err
	})
	if errors.Is(err, unix.EOPNOTSUPP) {
		t.Skip("this filesystem has no unnamed files")
	}
	testkit.Must(t, err)
	defer spool.Close()
	baseLayer := oci.Descriptor{Digest: digest.FromString("base")}
	base := oci.Image{Config: oci.ImageConfig{User: "agent", Volumes: map[string]struct{}{"/data": {}}}, RootFS: oci.RootFS{DiffIDs: []digest.Digest{baseLayer.Digest}}}
	var archive bytes.Buffer
	testkit.Must(t, writeTar(&archive, imageLayout("acme/tools:1", base, []oci.Descriptor{baseLayer}, layer, spool)))

	files := untar(t, &archive)
	blob := func(d oci.Descriptor) string {
		data := files[blobPath(d)]
		if digest.FromString(data) != d.Digest || int64(len(data)) != d.Size {
			t.Fatalf("%+v does not describe %q", d, data)
		}
		return data
	}
	entry := decode[oci.Index](t, files[oci.ImageIndexFile]).Manifests[0]
	manifest := decode[oci.Manifest](t, blob(entry))
	config := decode[oci.Image](t, blob(manifest.Config))
	if entry.Annotations["io.containerd.image.name"] != "acme/tools:1" || len(manifest.Layers) != 2 || blob(manifest.Layers[1]) != "layer" {
		t.Errorf("got %+v and %+v", entry, manifest)
	}
	if config.Config.User != "agent" || config.Config.Volumes != nil || !slices.Equal(config.RootFS.DiffIDs, []digest.Digest{baseLayer.Digest, layer.Digest}) {
		t.Errorf("got %+v", config)
	}
	if _, sent := files[blobPath(baseLayer)]; sent {
		t.Error("the base's layer was sent")
	}
}

func TestALayerThatFailsLeavesNoFile(t *testing.T) {
	dir := t.TempDir()
	spool, _, err := spoolLayer(dir, func(io.Writer) error { return fs.ErrPermission })
	if errors.Is(err, unix.EOPNOTSUPP) {
		t.Skip("this filesystem has no unnamed files")
	}
	if left, _ := os.ReadDir(dir); !errors.Is(err, fs.ErrPermission) || spool != nil || len(left) > 0 {
		t.Errorf("got %v, and %v is left", err, left)
	}
}

func TestALoadFailsOnAnyFailureThatDockerPrints(t *testing.T) {
	const loaded = `{"stream": "Loaded image: a:1\n"}` + "\n"
	for reply, want := range map[string]string{
		loaded: "",
		loaded + `{"errorDetail": {"message": "no space"}}`:     "no space",
		loaded + `{"stream": "Error unpacking image a:1: x\n"}`: "Error unpacking image a:1: x",
		loaded + `{"stream": `:                                  "unexpected EOF",
	} {
		err := checkLoadReply(strings.NewReader(reply))
		if (err == nil) != (want == "") || err != nil && err.Error() != want {
			t.Errorf("%s: got %v, want %q", reply, err, want)
		}
	}
}

func TestOnlyThisPlatformsManifestIsUsed(t *testing.T) {
	for platform, want := range map[*oci.Platform]bool{
		nil: true,
		{OS: "linux", Architecture: runtime.GOARCH}:   true,
		{OS: "windows", Architecture: runtime.GOARCH}: false,
		{OS: "linux", Architecture: "unknown"}:        false,
	} {
		if runsHere(oci.Descriptor{Platform: platform}) != want {
			t.Errorf("%+v: want %t", platform, want)
		}
	}
}

func TestAnImageWithAnyOtherTagIsNotOnlyOurs(t *testing.T) {
	got := imageInventoryOf([]image.Summary{
		{RepoTags: []string{"sbx-tools:1", "sbx-baked:2"}},
		{RepoTags: []string{"sbx-baked:3", "theirs:1"}},
		{RepoTags: []string{"sbx-tools-fork:1"}},
		{},
	})
	if !slices.Equal(got.Own, []string{"sbx-tools:1", "sbx-baked:2", "sbx-baked:3"}) || got.Others != 3 {
		t.Errorf("got %+v", got)
	}
}

func TestOnlyOneSnapshottersLabelsAreRemoved(t *testing.T) {
	const prefix = "containerd.io/gc.ref.snapshot."
	blobs := []*content.Info{
		{Digest: "a", Labels: map[string]string{prefix + "devmapper": "x", prefix + "overlayfs": "x", "containerd.io/gc.ref.content.0": "x"}},
		{Digest: "b", Labels: map[string]string{prefix + "devmapper/1": "x", prefix + "devmapper2": "x"}},
	}
	var got []string
	for _, update := range labelRemovals(blobs, "devmapper") {
		got = append(got, update.GetInfo().GetDigest()+" "+strings.Join(update.GetUpdateMask().GetPaths(), " "))
	}
	if !slices.Equal(got, []string{"a labels." + prefix + "devmapper", "b labels." + prefix + "devmapper/1"}) {
		t.Errorf("got %q", got)
	}
}
