//go:build linux

package engine

import (
	"io/fs"
	"slices"

	"sbx/internal/host"
)

// UndoKind says what an Undo describes.
type UndoKind string

// The kinds.
const (
	UndoFile    UndoKind = "file"    // Value is its content
	UndoFolder  UndoKind = "folder"  // only ever recorded as absent
	UndoLink    UndoKind = "link"    // Value is its target
	UndoSetting UndoKind = "setting" // Key in the foreign file at Path; Value is JSON
	UndoKernel  UndoKind = "kernel"  // a value under /sys or /proc/sys
	UndoPackage UndoKind = "package" // Path is its name
	UndoEnabled UndoKind = "enabled" // Path is someone else's unit; Value is its file state
	UndoHold    UndoKind = "hold"    // Path is a package that was not held
)

// Undo is how one thing stood before sbx first touched it.
type Undo struct {
	Kind    UndoKind    `json:"kind"`
	Path    string      `json:"path"`
	Key     []string    `json:"key,omitempty"`
	Existed bool        `json:"existed"`
	Value   []byte      `json:"value,omitempty"`
	Mode    fs.FileMode `json:"mode,omitempty"`

	// Spelling and Wrote are for a setting, and may be missing. Spelling is the old value exactly as the file had it.
	// Wrote lists each value that sbx has set since.
	Spelling []byte   `json:"spelling,omitempty"`
	Wrote    []string `json:"wrote,omitempty"`
}

func (u Undo) sameTarget(other Undo) bool {
	return u.Kind == other.Kind && u.Path == other.Path && slices.Equal(u.Key, other.Key)
}

// UndoFormat is the stored undo record, oldest entry first.
var UndoFormat = host.Format[[]Undo]{Name: "undo record", Version: 1}

// recordUndo adds entries to the undo record. It keeps only the first entry for each target, because a later one would describe sbx's own work.
func recordUndo(v *host.View, path string, entries []Undo) error {
	record, _, err := UndoFormat.Read(v, path)
	if err != nil {
		return err
	}
	changed := false
	for _, entry := range entries {
		i := slices.IndexFunc(record, entry.sameTarget)
		if i < 0 {
			record = append(record, entry)
			changed = true
			continue
		}
		for _, value := range entry.Wrote {
			// An empty list stays empty. It means that sbx's earlier values are unknown, and a later one must not look like the only one.
			if len(record[i].Wrote) > 0 && !slices.Contains(record[i].Wrote, value) {
				record[i].Wrote = append(record[i].Wrote, value)
				changed = true
			}
		}
	}
	if !changed {
		return nil
	}
	return UndoFormat.Write(path, record)
}

// forgetUndo removes the matching entries from the undo record.
func forgetUndo(path string, undone func(Undo) bool) error {
	record, _, err := UndoFormat.ReadNow(path)
	if err != nil {
		return err
	}
	return UndoFormat.Write(path, slices.DeleteFunc(record, undone))
}
