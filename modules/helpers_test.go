package modules

import (
	"os"
	"strings"
	"testing"

	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/testkit"
)

func seedFile(v *host.View, path, text string) {
	host.Files.Seed(v, path, host.File{Exists: true, Data: []byte(text), Mode: 0o644, UID: os.Geteuid()}, nil)
}

func liveView(t *testing.T) *host.View { return host.NewView(t.Context()) }

// converge applies a resource that lives in a temporary folder, and checks that nothing is left.
func converge(t *testing.T, resource engine.Resource) *engine.Change {
	t.Helper()
	change, err := resource.Plan(liveView(t))
	if err != nil || change == nil {
		t.Fatalf("planned %v, %v", change, err)
	}
	testkit.Must(t, change.Apply(t.Context()))
	if left, err := resource.Plan(liveView(t)); err != nil || left != nil {
		t.Fatalf("after the apply: %+v, %v", left, err)
	}
	return change
}

// outline names the fields that differ, then the restarts.
func outline(change *engine.Change, err error) string {
	if err != nil {
		return "error: " + err.Error()
	} else if change == nil {
		return ""
	}
	var parts []string
	for _, field := range change.Fields {
		parts = append(parts, field.Name)
	}
	for _, unit := range change.Restarts {
		parts = append(parts, "restart "+unit)
	}
	return strings.Join(parts, "; ")
}

func seedRecord(v *host.View, record []engine.Undo) {
	text, _ := engine.UndoFormat.Encode(record)
	seedFile(v, paths.Undo, string(text))
}
