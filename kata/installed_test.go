package kata

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/internal/testkit"
	"sbx/modules"
)

// linkedHost is an installed host whose release can also be read through /opt/kata.
func linkedHost(t *testing.T) installedHost {
	h := newInstalledHost(t)
	text, err := manifestFormat.Encode(manifest{h.SHA256, stagedMembers()})
	testkit.Must(t, err)
	h.write(filepath.Join(paths.Kata, manifestFile), string(text))
	h.write(filepath.Join(paths.Kata, versionFile), "4.3.1\n")
	for _, name := range []string{shimFile, vmmFile, GuestKernel, GuestImage} {
		host.Digests.Seed(h.View, filepath.Join(paths.Kata, name), "of "+filepath.Base(name), nil)
	}
	return h
}

func TestComponentsDescribeWhatIsInstalledAndNotWhatIsPinned(t *testing.T) {
	h := linkedHost(t)
	want := []result.Component{
		{Name: "Kata", Version: "4.3.1", SHA256: h.SHA256},
		{Name: "Kata shim", Version: "4.3.1", SHA256: "of containerd-shim-kata-v2"},
		{Name: "Firecracker", Version: "1.17.0 or later", SHA256: "of firecracker"},
		{Name: "jailer", Version: "1.17.0 or later"}, // its digest cannot be read
		{Name: "guest kernel", Version: "6.18.5-177", SHA256: "of vmlinux.container"},
		{Name: "guest image", Version: "kata-ubuntu-noble.image", SHA256: "of kata-containers.img"},
	}
	if diff := cmp.Diff(want, Components(h.View, h.Kata)); diff != "" {
		t.Error(diff)
	}
	// Another pin says nothing about the Firecracker that is installed.
	want[2].Version, want[3].Version = "", ""
	if diff := cmp.Diff(want, Components(h.View, pinned([]byte("other"), "").Kata)); diff != "" {
		t.Error(diff)
	}
}

func TestInstalledListsTheReleasesFilesByTheirRealPaths(t *testing.T) {
	h := linkedHost(t)
	files, err := Installed(h.View)
	if err != nil || len(files) != 7 || !slices.Contains(files, h.path(kernelFile)) || slices.Contains(files, h.path(GuestKernel)) {
		t.Errorf("got %q, %v", files, err)
	}
	h.write(filepath.Join(paths.Kata, manifestFile), "{")
	_, err = Installed(h.View)
	expectError(t, err, "damaged")
}

func TestAStagedReleaseMatchesItsManifestUntilItIsAltered(t *testing.T) {
	r := onDisk(t, archiveOf(t, releaseWith()))
	staged, err := stageIn(t, r, newFetcher(io.Discard))
	testkit.Must(t, err)
	altered := func() (names []string) {
		_, differences, err := r.inspectIn(host.NewView(t.Context()), staged)
		testkit.Must(t, err)
		for _, field := range differences {
			// The temporary folders above the release have modes of their own.
			if _, name, inside := strings.Cut(field.Name, staged+"/"); inside {
				names = append(names, name)
			}
		}
		return names
	}
	if got := altered(); got != nil {
		t.Errorf("as staged, %q differ", got)
	}
	testkit.Must(t, os.WriteFile(filepath.Join(staged, vmmFile), []byte("other"), 0))
	if got := altered(); !slices.Equal(got, []string{vmmFile}) {
		t.Errorf("got %q", got)
	}
}

func TestRemovingAReleaseFollowsNoLink(t *testing.T) {
	outside := filepath.Join(t.TempDir(), "outside")
	testkit.Must(t, os.WriteFile(outside, nil, 0o600))
	staged, err := stageIn(t, onDisk(t, archiveOf(t, releaseWith())), newFetcher(io.Discard))
	testkit.Must(t, err)
	testkit.Must(t, os.Symlink(outside, filepath.Join(staged, guestDir, "link")))
	testkit.Must(t, removeRelease(staged))
	_, stagedErr := os.Stat(staged)
	if _, err := os.Stat(outside); err != nil || !errors.Is(stagedErr, os.ErrNotExist) {
		t.Errorf("the link's target gives %v, and the release %v", err, stagedErr)
	}
}

func TestAFirstInstallCreatesTheReleaseAndItsConfig(t *testing.T) {
	h := newInstalledHost(t)
	host.Stats.Seed(h.View, paths.Kata, host.Stat{}, nil)
	for _, path := range []string{h.path(manifestFile), h.path(profileFile), paths.KataConfig} {
		host.Files.Seed(h.View, path, host.File{}, nil)
	}
	installation, err := h.resource().Plan(h.View)
	if err != nil || installation.Action != result.Create || installation.Prepare == nil {
		t.Errorf("got %+v, %v", installation, err)
	}
	settings, err := h.configResource().Plan(h.View)
	if err != nil || settings.Action != result.Create || len(settings.Fields) != 1+len(h.pins()) {
		t.Errorf("got %+v, %v", settings, err)
	}
}

func TestAFileThatCannotBeReadStopsThePlan(t *testing.T) {
	stat := func(path string) func(*host.View) {
		return func(v *host.View) { host.Stats.Seed(v, path, host.Stat{}, os.ErrPermission) }
	}
	file := func(path string) func(*host.View) {
		return func(v *host.View) { host.Files.Seed(v, path, host.File{}, os.ErrPermission) }
	}
	path := newInstalledHost(t).path
	for i, c := range []struct {
		deny func(*host.View)
		want string
	}{
		{stat(paths.Kata), "release!"},
		{stat(path(shimFile)), "release! immutable!"},
		{stat(path("bin")), "release! immutable!"},
		{func(v *host.View) { host.Digests.Seed(v, path(vmmFile), "", os.ErrPermission) }, "release! immutable!"},
		{file(path(profileFile)), "release! config! immutable!"},
		{file(paths.KataConfig), "config!"},
		{stat(paths.KataConfig), "config!"},
		{func(v *host.View) { host.Folders.Seed(v, paths.KataDropIns, nil, os.ErrPermission) }, "config!"},
	} {
		h := newInstalledHost(t)
		c.deny(h.View)
		if got := h.pending(); got != c.want {
			t.Errorf("case %d: got %q, want %q", i, got, c.want)
		}
	}
}

func TestDockerGetsTheShimAndAnExplicitConfig(t *testing.T) {
	doc, err := modules.JSON.Parse(nil)
	testkit.Must(t, err)
	doc, err = doc.With(runtimeEdit.Settings(doc)...)
	testkit.Must(t, err)
	want := map[string]string{
		"runtimes.kata-fc.runtimeType":        `"/opt/kata/bin/containerd-shim-kata-v2"`,
		"runtimes.kata-fc.options.ConfigPath": `"/etc/kata-containers/configuration.toml"`,
		"features.time-namespaces":            "false",
	}
	if diff := cmp.Diff(want, doc.Flat()); diff != "" {
		t.Error(diff)
	}
}

func TestASourceThatIsMissingNamesTheSetting(t *testing.T) {
	_, err := stageIn(t, pinned(nil, filepath.Join(t.TempDir(), "missing.tar.zst")), newFetcher(io.Discard))
	expectError(t, err, "kata.source", "missing.tar.zst")
}
