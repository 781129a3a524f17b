// Package testkit holds the helpers that the tests of several packages share.
package testkit

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Must ends the test at an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Append adds text to a file, and makes the file and its folders if need be.
func Append(t testing.TB, path, text string) {
	t.Helper()
	Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	Must(t, err)
	_, err = file.WriteString(text)
	Must(t, err)
	Must(t, file.Close())
}

// Content reads a file.
func Content(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	Must(t, err)
	return string(data)
}

// WriteInPieces takes each piece's size from sizes, and then writes the rest.
func WriteInPieces(w io.Writer, text string, sizes []byte) {
	for _, size := range sizes {
		n := min(int(size%16), len(text))
		_, _ = w.Write([]byte(text[:n]))
		text = text[n:]
	}
	_, _ = w.Write([]byte(text))
}

// EndsWith reports whether err ends with want, or is nil if want is empty.
func EndsWith(err error, want string) bool {
	if err == nil || want == "" {
		return err == nil && want == ""
	}
	return strings.HasSuffix(err.Error(), want)
}

// Fails checks that there is an error, and that it has each of the words.
func Fails(t testing.TB, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("got %v, want an error with %q", err, word)
		}
	}
}

// Equal compares a value, which what describes.
func Equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// Format is a host.Format, which this package cannot import.
type Format[T any] interface {
	ReadNow(path string) (T, bool, error)
	Encode(T) ([]byte, error)
}

// OpensWhole checks that a stored sample is written back byte for byte. Each migration rewrites text that may differ.
func OpensWhole[T any](t testing.TB, format Format[T], path string, migrations ...*strings.Replacer) {
	t.Helper()
	value, _, err := format.ReadNow(path)
	Must(t, err)
	again, err := format.Encode(value)
	Must(t, err)
	want := Content(t, path)
	for _, migration := range migrations {
		want = migration.Replace(want)
	}
	Equal(t, path+", written again", string(again), want)
}
