package kata

import (
	"bytes"
	"errors"
	"syscall"
	"testing"
)

func TestASyncThatFailsLateFailsTheUnpacking(t *testing.T) {
	u := newUnpacker(nil)
	u.syncing.Go(func() error { return syscall.ENOSPC })
	if err := u.unpackTar(bytes.NewReader(tarOf(t, nil))); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("got %v", err)
	}
}
