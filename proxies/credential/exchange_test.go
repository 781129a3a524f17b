package credential

import (
	"context"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestAnExchangeGoesOnWithoutALockThatIsNeverReleased(t *testing.T) {
	file := exchangeFile(filepath.Join(t.TempDir(), "tokens", "main.json"))
	unlock := file.lock(t.Context())
	isLocked := func() bool {
		folder, err := os.Open(file.folder())
		if err != nil {
			t.Fatal(err)
		}
		defer folder.Close()
		return syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil
	}

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	unlockSecond := file.lock(ended)
	unlockSecond()
	if !isLocked() {
		t.Error("a caller that gave up released the first caller's lock")
	}
	unlock()
	if isLocked() {
		t.Error("the lock outlasted its holder")
	}
}
