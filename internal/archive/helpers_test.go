package archive

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

var roomy = Limits{Bytes: 8 << 20, Entries: 1000}

func check(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantList(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func file(name string, size int64) tar.Header {
	return tar.Header{Typeflag: tar.TypeReg, Name: name, Size: size, Mode: 0o644}
}

func special(kind byte, name, target string) tar.Header {
	return tar.Header{Typeflag: kind, Name: name, Linkname: target, Mode: 0o755}
}

// tarOf fills each file with x.
func tarOf(t rapid.TB, headers ...tar.Header) []byte {
	t.Helper()
	var stream bytes.Buffer
	w := tar.NewWriter(&stream)
	for _, header := range headers {
		check(t, w.WriteHeader(&header))
		_, err := w.Write(bytes.Repeat([]byte("x"), int(header.Size)))
		check(t, err)
	}
	check(t, w.Close())
	return stream.Bytes()
}

// sparseTar is a file that is one hole of the given size, and then the headers.
func sparseTar(t rapid.TB, size int64, headers ...tar.Header) []byte {
	t.Helper()
	hole := file("hole", 0)
	// Package tar refuses to write these records under their own names.
	hole.PAXRecords = map[string]string{"XYZ.sparse.major": "0", "XYZ.sparse.minor": "1", "XYZ.sparse.numblocks": "0", "XYZ.sparse.size": fmt.Sprint(size)}
	return bytes.ReplaceAll(tarOf(t, append([]tar.Header{hole}, headers...)...), []byte("XYZ.sparse"), []byte("GNU.sparse"))
}

func headersOf(t rapid.TB, stream []byte) (headers []*tar.Header) {
	t.Helper()
	for r := tar.NewReader(bytes.NewReader(stream)); ; {
		header, err := r.Next()
		if err == io.EOF {
			return headers
		}
		check(t, err)
		headers = append(headers, header)
	}
}

func describe(t *testing.T, stream []byte) (lines []string) {
	t.Helper()
	for _, h := range headersOf(t, stream) {
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("%c %s %d %s", h.Typeflag, h.Name, h.Size, h.Linkname)))
	}
	return lines
}

// listing gives "NAME/", "NAME SIZE" or "NAME -> TARGET" for all beneath dir.
func listing(t rapid.TB, dir string) (lines []string) {
	t.Helper()
	check(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		name := strings.TrimPrefix(path, dir+"/")
		switch {
		case err != nil || path == dir:
		case info.IsDir():
			lines = append(lines, name+"/")
		case info.Mode().IsRegular():
			lines = append(lines, fmt.Sprint(name, " ", info.Size()))
		default:
			target, _ := os.Readlink(path)
			lines = append(lines, name+" -> "+target)
		}
		return err
	}))
	return lines
}

func write(t *testing.T, path string, size int) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, bytes.Repeat([]byte("x"), size), 0o644))
}

// hostileTars draws archives from a few names, so that entries collide.
var hostileTars = rapid.Custom(func(t *rapid.T) []byte {
	names := rapid.StringMatching(`((a|b|\.|\.\.|\.wh\.a|\x1b)/){0,3}(a|b|\.wh\.a)`)
	var headers []tar.Header
	for range rapid.IntRange(0, 6).Draw(t, "entries") {
		kind := rapid.SampledFrom([]byte{tar.TypeReg, tar.TypeDir, tar.TypeSymlink, tar.TypeLink, tar.TypeChar}).Draw(t, "kind")
		header := special(kind, names.Draw(t, "name"), names.Draw(t, "target"))
		header.Mode = 0o7777
		if kind == tar.TypeReg {
			header.Size = rapid.Int64Range(0, 600).Draw(t, "size")
		}
		headers = append(headers, header)
	}
	return tarOf(t, headers...)
})
