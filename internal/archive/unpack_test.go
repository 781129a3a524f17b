package archive

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func unpack(t *testing.T, stream []byte, limits Limits) (Summary, []string) {
	t.Helper()
	dir := t.TempDir()
	summary, err := Unpack(iotest.DataErrReader(bytes.NewReader(stream)), dir, limits, nil)
	check(t, err)
	return summary, listing(t, dir)
}

func TestUnpackSkips(t *testing.T) {
	for why, headers := range map[string][]tar.Header{
		"leads upwards":    {file("../a", 1), file("a/../b", 1), file(t.TempDir()+"/a", 1)},
		"not a file":       {special(tar.TypeChar, "a", ""), special(tar.TypeBlock, "a", ""), special(tar.TypeFifo, "a", "")},
		"too deeply":       {file(strings.Repeat("a/", maxDepth)+"a", 1)},
		"name is too long": {file(strings.Repeat("a", 256), 1)},
		"path is too long": {file(strings.Repeat(strings.Repeat("a", 200)+"/", 30)+"a", 1)},
		"already exists":   {file("ok", 2), file("ok/a", 1), special(tar.TypeDir, "ok", ""), file(".", 1)},
	} {
		for _, header := range headers {
			summary, got := unpack(t, tarOf(t, file("ok", 1), header, file("z", 1)), roomy)
			wantList(t, got, "ok 1", "z 1")
			if len(summary.Skipped) != 1 || !strings.Contains(summary.Skipped[0], why) || len(summary.Skipped[0]) > 500 || summary.Truncated || summary.Whole() || summary.Files != 2 || summary.Bytes != 2 {
				t.Errorf("%s: got %+v", why, summary)
			}
		}
	}
}

func TestUnpackEntersNothingThatExists(t *testing.T) {
	dir := t.TempDir()
	write(t, dir+"/folder/mine", 3)
	check(t, os.Symlink("folder", dir+"/link"))
	check(t, os.Symlink("folder/new", dir+"/dangling"))
	before := listing(t, dir)
	stream := tarOf(t, special(tar.TypeDir, "folder/", ""), file("folder/mine", 1), file("folder/a", 1), file("link/a", 1), file("dangling", 1))
	if summary, err := Unpack(bytes.NewReader(stream), dir, roomy, nil); err != nil || len(summary.Skipped) != 5 {
		t.Errorf("got %+v, %v", summary, err)
	}
	wantList(t, listing(t, dir), before...)
}

func TestUnpackKeepsWhatItCan(t *testing.T) {
	two := tarOf(t, file("a", 10), file("b", 1000))
	for name, c := range map[string]struct {
		stream []byte
		limits Limits
		want   []string
	}{
		"nothing sent":        {nil, roomy, nil},
		"cut in a file":       {two[:1536+100], roomy, []string{"a 10", "b 100"}},
		"cut between entries": {two[:1024], roomy, []string{"a 10"}},
		"garbage":             {append(two[:1024:1024], bytes.Repeat([]byte("?"), 512)...), roomy, []string{"a 10"}},
		"bytes":               {tarOf(t, file("a", 6), file("b", 6), file("c", 4)), Limits{10, 9}, []string{"a 6", "c 4"}},
		"sparse bomb":         {append(two[:1024:1024], sparseTar(t, 1<<50)...), roomy, []string{"a 10"}},
		"endless file":        {tarOf(t, file("a", 1), file("b", 1<<20), file("c", 1)), Limits{10, 9}, []string{"a 1"}},
		"entries":             {two, Limits{1 << 20, 1}, []string{"a 10"}},
		"implied folders":     {tarOf(t, file("a", 1), file("b/c/d/e", 1)), Limits{10, 3}, []string{"a 1"}},
	} {
		t.Run(name, func(t *testing.T) {
			summary, got := unpack(t, c.stream, c.limits)
			wantList(t, got, c.want...)
			if !summary.Truncated || len(summary.Skipped) == 0 {
				t.Errorf("got %+v", summary)
			}
		})
	}
	if summary, _ := unpack(t, sparseTar(t, 5000), roomy); summary.Bytes != 5000 || summary.Truncated {
		t.Errorf("a sparse file that fits: %+v", summary)
	}
}

func TestAFileTooLargeToPassOverIsNotRead(t *testing.T) {
	stream := bytes.NewReader(tarOf(t, file("a", 1<<20)))
	if summary, err := Unpack(stream, t.TempDir(), Limits{1 << 10, 1000}, nil); err != nil || !summary.Truncated || stream.Len() < 1<<20-bufferSize {
		t.Errorf("got %+v, %v, with %d bytes unread", summary, err, stream.Len())
	}
}

func TestSkippedIsCapped(t *testing.T) {
	var pipes []tar.Header
	for i := range maxSkipped + 7 {
		pipes = append(pipes, special(tar.TypeFifo, fmt.Sprint(i), ""))
	}
	summary, _ := unpack(t, tarOf(t, pipes...), roomy)
	wantList(t, summary.Skipped[maxSkipped:], "and 7 more")
}

// readerThen runs an action before its first read.
type readerThen struct {
	*bytes.Reader
	action func()
}

func (r readerThen) Read(p []byte) (int, error) {
	if r.Len() == int(r.Size()) {
		r.action()
	}
	return r.Reader.Read(p)
}

func TestUnpackErrors(t *testing.T) {
	dir, stream := t.TempDir()+"/new", tarOf(t, file("a", 1))
	if _, err := Unpack(bytes.NewReader(stream), dir, Limits{}, nil); err == nil {
		t.Error("no limits were taken for some")
	}
	_, err := Unpack(readerThen{bytes.NewReader(stream), func() { check(t, os.Remove(dir)) }}, dir, roomy, nil)
	if err == nil || !strings.Contains(err.Error(), "cannot save") {
		t.Errorf("the host's failure: got %v", err)
	}
}

func checkConfined(t rapid.TB, outer string, stream []byte) {
	limits := Limits{Bytes: 1000, Entries: 8}
	dir := outer + "/a/b"
	summary, err := Unpack(bytes.NewReader(stream), dir, limits, nil)
	check(t, err)
	var size int64
	entries := 0
	check(t, filepath.Walk(outer, func(path string, info fs.FileInfo, err error) error {
		if err != nil || strings.HasPrefix(dir+"/", path+"/") {
			return err
		}
		if !strings.HasPrefix(path, dir+"/") || info.Mode()&^(fs.ModeDir|0o755) != 0 || !info.IsDir() && info.Mode()&0o111 != 0 {
			t.Fatalf("it made %q, %s", path, info.Mode())
		}
		entries++
		if !info.IsDir() {
			size += info.Size()
		}
		summary.Skipped = append(summary.Skipped, path)
		return nil
	}))
	shown := strings.Join(summary.Skipped, " ")
	if size != summary.Bytes || size > limits.Bytes || entries > limits.Entries || !utf8.ValidString(shown) || strings.ContainsFunc(shown, unicode.IsControl) {
		t.Fatalf("%d bytes in %d entries, %+v", size, entries, summary)
	}
}

func TestUnpackStaysConfined(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) { checkConfined(rt, t.TempDir(), hostileTars.Draw(rt, "tar")) })
}

func FuzzUnpack(f *testing.F) {
	f.Add(sparseTar(f, 900, file("a/\xff", 5), special(tar.TypeSymlink, "b", ".."), file("b/c", 1)))
	f.Fuzz(func(t *testing.T, stream []byte) { checkConfined(t, t.TempDir(), stream) })
}
