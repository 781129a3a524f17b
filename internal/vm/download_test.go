//go:build linux

package vm

import (
	"crypto/sha256"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestDownloadKeepsOnlyThePinnedContent(t *testing.T) {
	server := httptest.NewServer(plainText("release"))
	defer server.Close()
	folder := t.TempDir()
	destination := filepath.Join(folder, "kata.tar.zst")
	right, wrong := fmt.Sprintf("%x", sha256.Sum256([]byte("release"))), strings.Repeat("0", 64)

	err := download(t.Context(), server.URL, wrong, destination)
	if err == nil || !strings.Contains(err.Error(), right) || !strings.Contains(err.Error(), wrong) {
		t.Errorf("wrong digest: got %v, want an error with both digests", err)
	}
	if left, _ := os.ReadDir(folder); len(left) > 0 {
		t.Errorf("a refused download left %v", left)
	}

	if err := download(t.Context(), server.URL, right, destination); err != nil {
		t.Fatal(err)
	}
	if got, err := os.ReadFile(destination); string(got) != "release" {
		t.Errorf("saved %q, %v", got, err)
	}
}
