//go:build linux

package lab

import (
	"context"
	"errors"
	"path/filepath"
	"testing"
	"time"
)

func TestOneLabAtATime(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	first, err := acquireLock(t.Context(), path, nil)
	if err != nil {
		t.Fatal(err)
	}
	brief, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := acquireLock(brief, path, nil); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("while it is held: got %v, want to wait until the deadline", err)
	}
	first.Close()
	second, err := acquireLock(t.Context(), path, nil)
	if err != nil {
		t.Fatalf("once it is released: %v", err)
	}
	second.Close()
}
