package kata

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"sbx/internal/testkit"

	"github.com/google/go-cmp/cmp"
)

// describeTree describes each file and link as a manifest would, and fails on anything else but a folder of mode 0755.
func describeTree(t *testing.T, dir string) map[string]member {
	found := map[string]member{}
	tree := os.DirFS(dir)
	testkit.Must(t, fs.WalkDir(tree, ".", func(name string, e fs.DirEntry, err error) error {
		testkit.Must(t, err)
		info, err := e.Info()
		testkit.Must(t, err)
		switch {
		case name == manifestFile || info.Mode() == fs.ModeDir|0o755:
		case info.Mode().IsRegular():
			data, err := fs.ReadFile(tree, name)
			found[name] = member{SHA256: digestOf(data), Mode: info.Mode()}
			return err
		case e.Type() == fs.ModeSymlink:
			target, err := fs.ReadLink(tree, name)
			found[name] = member{Link: target}
			return err
		default:
			return fmt.Errorf("%s is %s", name, info.Mode())
		}
		return nil
	}))
	return found
}

func stagedMembers() map[string]member {
	file := func(content string, mode fs.FileMode) member {
		return member{SHA256: digestOf([]byte(content)), Mode: mode}
	}
	return map[string]member{
		versionFile: file("4.3.1\n", 0o644), profileFile: file(shippedProfile, 0o644), kernelFile: file("kernel", 0o644), imageFile: file("image", 0o644),
		shimFile: file("shim", 0o755), vmmFile: file("vmm", 0o755), jailerFile: file("jailer", 0o755),
		GuestKernel: {Link: filepath.Base(kernelFile)}, GuestImage: {Link: filepath.Base(imageFile)},
	}
}

func TestMain(m *testing.M) {
	syscall.Umask(0o022) // as sbx sets it
	m.Run()
}

func TestStagingKeepsOnlyWhatFirecrackerNeeds(t *testing.T) {
	r := onDisk(t, archiveOf(t, releaseWith(special(tar.TypeChar, "bin/device", ""), special(tar.TypeSymlink, "share", "/etc"))))
	staged, err := stageIn(t, r, newFetcher(io.Discard))
	testkit.Must(t, err)
	m, _, err := manifestFormat.ReadNow(filepath.Join(staged, manifestFile))
	testkit.Must(t, err)
	if diff := cmp.Diff(stagedMembers(), describeTree(t, staged)) + cmp.Diff(manifest{r.SHA256, stagedMembers()}, m); diff != "" {
		t.Error(diff)
	}
}

func TestStagingClearsWhatAKilledApplyLeftAndDiscardsOnlyItsOwn(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"installed", "staged/bin", "staged" + partialSuffix + "/bin"} {
		testkit.Must(t, os.MkdirAll(filepath.Join(dir, name), 0o755))
	}
	discard, err := onDisk(t, archiveOf(t, releaseWith())).stage(t.Context(), newFetcher(io.Discard), filepath.Join(dir, "staged"))
	testkit.Must(t, err)
	discard()
	if left, _ := os.ReadDir(dir); len(left) != 1 || left[0].Name() != "installed" {
		t.Errorf("left %v", left)
	}
}

func TestOnlyAnUnusualKernelNameBeforeItsLinkCostsASecondReading(t *testing.T) {
	kernel, link := regular(guestDir+"/bzImage", "odd"), special(tar.TypeSymlink, GuestKernel, "bzImage")
	for name, c := range map[string]struct {
		entries  []entry
		readings int
		kernel   string
	}{
		"usual":      {releaseWith(), 1, "kernel"},
		"link first": {releaseWith(link, kernel), 1, "odd"},
		"link last":  {append([]entry{kernel}, releaseWith(link)...), 2, "odd"},
	} {
		var progress strings.Builder
		staged, err := stageIn(t, onDisk(t, archiveOf(t, c.entries)), newFetcher(&progress))
		testkit.Must(t, err)
		content, _ := os.ReadFile(filepath.Join(staged, GuestKernel))
		if string(content) != c.kernel || strings.Count(progress.String(), "fetch ") != c.readings || len(describeTree(t, staged)) != len(stagedMembers()) {
			t.Errorf("%s: kernel %q after %s", name, content, &progress)
		}
	}
}

func TestAWrongDigestShowsBothAndOutranksOtherFaults(t *testing.T) {
	whole := archiveOf(t, releaseWith())
	for _, archive := range [][]byte{archiveOf(t, releaseWith(regular(shimFile, "other"))), whole[:len(whole)/2], {}} {
		r := onDisk(t, archive)
		r.SHA256 = digestOf(whole)
		_, err := stageIn(t, r, newFetcher(io.Discard))
		expectError(t, err, "pinned sha256: "+r.SHA256, "actual sha256: "+digestOf(archive))
	}
}

func TestABadArchiveIsRefusedEvenWithThePinnedDigest(t *testing.T) {
	with := func(changed ...entry) []byte { return archiveOf(t, releaseWith(changed...)) }
	claiming := func(size int64) entry {
		e := regular(imageFile, "short")
		e.Size = size
		return e
	}
	profile := func(old, replacement string) []byte {
		return with(regular(profileFile, strings.Replace(shippedProfile, old, replacement, 1)))
	}
	for name, c := range map[string]struct {
		archive []byte
		want    string
	}{
		"not zstd":          {[]byte("<html>Sign in</html>"), "not a .tar.zst"},
		"cut stream":        {with()[:200], "cut short"},
		"cut member":        {with(claiming(1000)), "unexpected EOF"},
		"size bomb":         {with(claiming(maxKeptSize)), "past 2 GiB"},
		"dot dot":           {with(regular("../../../escape", "x")), "outside the archive"},
		"absolute":          {with(entry{Header: tar.Header{Name: "/escape"}}), "outside the archive"},
		"link up":           {with(special(tar.TypeSymlink, GuestKernel, "../../VERSION")), "a file beside it"},
		"link to parent":    {with(special(tar.TypeSymlink, GuestKernel, "..")), "a file beside it"},
		"absolute link":     {with(special(tar.TypeSymlink, GuestImage, "/escape")), "a file beside it"},
		"hard guest link":   {with(special(tar.TypeLink, GuestImage, filepath.Base(imageFile))), "a file beside it"},
		"dangling link":     {with(special(tar.TypeSymlink, GuestKernel, "nothing")), "leads to no file"},
		"link to a link":    {with(special(tar.TypeSymlink, GuestKernel, filepath.Base(GuestImage))), "leads to no file"},
		"linked kernel":     {with(special(tar.TypeSymlink, kernelFile, "/escape")), "regular file"},
		"hard linked shim":  {with(special(tar.TypeLink, shimFile, "/escape")), "regular file"},
		"device":            {with(special(tar.TypeBlock, imageFile, "")), "regular file"},
		"duplicate":         {with(regular("bin//jailer", "second")), "twice"},
		"wrong asset":       {archiveOf(t, slices.DeleteFunc(releaseWith(), func(e entry) bool { return e.content == "vmm" })), "kata-go-static"},
		"wrong version":     {with(regular(versionFile, "4.2.0\n")), `holds Kata "4.2.0", and kata.version is 4.3.1`},
		"second hypervisor": {profile("[runtime]", "[hypervisor.qemu]\n[runtime]"), "not for Firecracker alone"},
		"another kernel":    {profile("vmlinux.container", "vmlinux-debug"), "sbx installs only"},
		"broken profile":    {profile("[runtime]", "[runtime"), profileFile},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := stageIn(t, onDisk(t, c.archive), newFetcher(io.Discard))
			expectError(t, err, c.want)
		})
	}
}

func TestAnEndlessListOfMembersIsRefused(t *testing.T) {
	header := tarOf(t, []entry{regular("unused", "")})[:512]
	expectError(t, newUnpacker(nil).unpackTar(bytes.NewReader(bytes.Repeat(header, maxMembers+1))), "members")
}

func TestAFullDiskIsNotTakenForABadArchive(t *testing.T) {
	err := onDisk(t, make([]byte, 1<<20)).readVerified(t.Context(), newFetcher(io.Discard), func(io.Reader) error { return syscall.ENOSPC })
	expectError(t, err, "no space left")
	if strings.Contains(fmt.Sprint(err), "not a usable") {
		t.Error(err)
	}
}

func FuzzUnpackerWritesOnlyWhatItLists(f *testing.F) {
	f.Add(tarOf(f, releaseWith()), "bin/other", "", byte(tar.TypeReg))
	f.Add([]byte{}, GuestKernel, "../escape", byte(tar.TypeSymlink))
	f.Add([]byte{}, guestDir, "/", byte(tar.TypeSymlink))
	f.Fuzz(func(t *testing.T, rest []byte, name, target string, kind byte) {
		// A header that the fuzzer alters fails its checksum, so one is built from parts.
		var archive bytes.Buffer
		first := special(kind, name, target)
		if tar.NewWriter(&archive).WriteHeader(&first.Header) != nil {
			archive.Reset()
		}
		archive.Write(rest)
		outer := t.TempDir()
		dir := filepath.Join(outer, "root")
		testkit.Must(t, errors.Join(os.Mkdir(dir, 0o755), os.Chmod(outer, 0o755)))
		root, err := os.OpenRoot(dir)
		testkit.Must(t, err)
		defer root.Close()
		u := newUnpacker(root)
		_ = u.unpackTar(&archive)
		for path, found := range describeTree(t, outer) {
			if name := strings.TrimPrefix(path, "root/"); u.members[name] != found || strings.Contains(found.Link, "/") || found.Link == ".." {
				t.Errorf("%s is %+v, and is listed as %+v", path, found, u.members[name])
			}
		}
	})
}
