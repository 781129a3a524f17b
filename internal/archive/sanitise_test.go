package archive

import (
	"archive/tar"
	"bytes"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestSanitiseKeepsAFilesystem(t *testing.T) {
	sudo := file("./bin//sudo", 3)
	sudo.Mode, sudo.Uid, sudo.Gid, sudo.PAXRecords = 0o4755, 7, 8, map[string]string{"SCHILY.xattr.trusted.overlay.opaque": "y"}
	var layer bytes.Buffer
	check(t, SanitiseLayer(&layer, bytes.NewReader(sparseTar(t, 9,
		special(tar.TypeDir, "./", ""), sudo, special(tar.TypeDir, "bin", ""), special(tar.TypeLink, "su", "./bin/sudo"), special(tar.TypeSymlink, "sh", "/bin/sudo"),
		special(tar.TypeChar, "null", ""), special(tar.TypeFifo, "pipe", ""), file("bin/.wh..wh..opq", 1), file(".wh.a/b", 1), special(tar.TypeLink, "c", ".wh.a/b"),
	)), roomy))
	wantList(t, describe(t, layer.Bytes()), "0 hole 9", "0 bin/sudo 3", "5 bin/ 0", "1 su 0 bin/sudo", "2 sh 0 /bin/sudo")
	if h := headersOf(t, layer.Bytes())[1]; h.Mode != 0o4755 || h.Uid != 7 || h.Gid != 8 || len(h.PAXRecords) > 0 {
		t.Errorf("got %+v", h)
	}
}

func TestSanitiseRefuses(t *testing.T) {
	link, stranger := special(tar.TypeSymlink, "a", "/etc"), file("a", 0)
	stranger.Uid = 1 << 32
	for why, streams := range map[string][][]byte{
		"leads upwards":   {tarOf(t, file("../a", 1)), tarOf(t, file("/a", 1))},
		"under a link":    {tarOf(t, link, file("a/b/c", 1)), tarOf(t, file("a", 1), file("a/b", 1))},
		"sent twice":      {tarOf(t, link, file("a", 1)), tarOf(t, link, special(tar.TypeDir, "a", "")), tarOf(t, file("a/b", 1), link), tarOf(t, file(".", 1))},
		"earlier file":    {tarOf(t, special(tar.TypeLink, "b", "a"), file("a", 1)), tarOf(t, link, special(tar.TypeLink, "b", "a")), tarOf(t, special(tar.TypeLink, "b", "../a"))},
		"target is empty": {tarOf(t, special(tar.TypeSymlink, "a", "")), tarOf(t, special(tar.TypeSymlink, "a", strings.Repeat("a", 5000)))},
		"out of range":    {tarOf(t, stranger)},
		"cut short":       {nil, tarOf(t, file("a", 1))[:1024], tarOf(t, file("a", 600))[:1000]},
		"pass the limit":  {sparseTar(t, 1<<50)},
		"more than 1000":  {tarOf(t, file(strings.Repeat("a/", 1001)+"a", 0))},
	} {
		for i, stream := range streams {
			if err := SanitiseLayer(io.Discard, bytes.NewReader(stream), roomy); err == nil || !strings.Contains(err.Error(), why) {
				t.Errorf("%s, %d: got %v", why, i, err)
			}
		}
	}
}

func checkSanitised(t rapid.TB, stream []byte) {
	var layer, again bytes.Buffer
	if SanitiseLayer(&layer, bytes.NewReader(stream), roomy) != nil {
		return
	}
	headers := headersOf(t, layer.Bytes())
	for _, h := range headers {
		if !filepath.IsLocal(h.Name) || strings.HasPrefix(filepath.Base(h.Name), ".wh.") || !slices.Contains([]byte{tar.TypeReg, tar.TypeDir, tar.TypeLink, tar.TypeSymlink}, h.Typeflag) {
			t.Fatalf("it kept %+v", h)
		}
		for _, other := range headers {
			if other != h && other.Typeflag != tar.TypeDir && strings.HasPrefix(h.Name+"/", other.Name+"/") {
				t.Fatalf("%q goes through %q", h.Name, other.Name)
			}
		}
	}
	if err := SanitiseLayer(&again, bytes.NewReader(layer.Bytes()), roomy); err != nil || !bytes.Equal(again.Bytes(), layer.Bytes()) {
		t.Fatalf("a second pass changed it: %v", err)
	}
}

func TestSanitisedLayersAreSafe(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { checkSanitised(t, hostileTars.Draw(t, "tar")) })
}

func FuzzSanitiseLayer(f *testing.F) {
	f.Add(sparseTar(f, 900, file("a/\xff", 5), special(tar.TypeSymlink, "b", ".."), special(tar.TypeLink, "c", "hole")))
	f.Fuzz(func(t *testing.T, stream []byte) { checkSanitised(t, stream) })
}
