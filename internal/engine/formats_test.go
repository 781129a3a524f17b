//go:build linux

package engine

import (
	"testing"

	"sbx/internal/testkit"
)

func TestVersion1RecordsOpenWhole(t *testing.T) {
	testkit.OpensWhole(t, UndoFormat, "testdata/undo-v1.json")
	testkit.OpensWhole(t, restartsFormat, "testdata/restarts-v1.json")
	testkit.OpensWhole(t, UndoFormat, "testdata/undo-v1-spelling.json")
	testkit.OpensWhole(t, trialsFormat, "testdata/trials-v1.json")
}
