//go:build linux

package lab

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"sbx/internal/vm"
)

func archiveOf(t *testing.T, members ...member) (file, digest string) {
	t.Helper()
	var archive bytes.Buffer
	if err := writeArchive(&archive, members); err != nil {
		t.Fatal(err)
	}
	file = filepath.Join(t.TempDir(), "kata.tar.zst")
	if err := os.WriteFile(file, archive.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	return file, fmt.Sprintf("%x", sha256.Sum256(archive.Bytes()))
}

func TestStandInIsDeterministicAndRecognised(t *testing.T) {
	file, _ := archiveOf(t, standInMembers("shim")...)
	_, again := archiveOf(t, standInMembers("shim")...)
	want := Kata{Kata: vm.Kata{Path: file, Version: standInVersion, SHA256: again}, StandIn: true}
	if got, err := OpenKata(file); err != nil || got != want {
		t.Errorf("got %#v, %v; want %#v", got, err, want)
	}
}

func TestStandInLinksResolve(t *testing.T) {
	members := standInMembers("shim")
	present := map[string]bool{}
	for _, m := range members {
		present[path.Clean(m.header.Name)] = true
	}
	for _, m := range members {
		if link := m.header.Linkname; link != "" && !present[path.Join(path.Dir(m.header.Name), link)] {
			t.Errorf("%s links to the missing %s", m.header.Name, link)
		}
	}
}

func TestChooseKata(t *testing.T) {
	// The digest must cover what follows VERSION too.
	release, digest := archiveOf(t,
		regular("./opt/kata/VERSION", 0o644, "4.1.0\n"),
		regular("./opt/kata/bin/firecracker", 0o744, strings.Repeat("firecracker", 1<<20)))
	unversioned, _ := archiveOf(t, folder("./"))
	fallback := Kata{Kata: vm.Kata{Version: "fallback"}}

	for _, c := range []struct {
		choice  string
		want    Kata
		problem string
	}{
		{choice: "", want: fallback},
		{choice: release, want: Kata{Kata: vm.Kata{Path: release, Version: "4.1.0", SHA256: digest}}},
		{choice: unversioned, problem: "no opt/kata/VERSION"},
		{choice: "standin", problem: `"stand-in"`},
	} {
		t.Setenv(KataVariable, c.choice)
		got, err := ChooseKata(t.Context(), func(context.Context) (Kata, error) { return fallback, nil })
		if got != c.want || (err != nil) != (c.problem != "") || err != nil && !strings.Contains(err.Error(), c.problem) {
			t.Errorf("%q: got %#v, %v; want %#v, %q", c.choice, got, err, c.want, c.problem)
		}
	}
}
