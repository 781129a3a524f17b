package gate

import (
	"errors"
	"os"
	"testing"

	"sbx/proxies/store"
)

func TestALogThatCannotBeWrittenAdmitsNothingUntilItCan(t *testing.T) {
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer full.Close()
	log := runLog{file: full, limit: store.MaxLog}
	if log.record(store.LogLine{}) == nil || !errors.Is(log.ready(), ErrLogBroken) {
		t.Fatal("a failed write went unnoticed")
	}
	if log.file, err = os.CreateTemp(t.TempDir(), ""); err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(log.record(store.LogLine{}), log.ready(), log.close()); err != nil {
		t.Error(err)
	}
}
