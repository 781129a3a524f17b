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

	// For a setting, where known: the old value as the file spelt it, and each value that sbx has given it since.
	Spelling []byte   `json:"spelling,omitempty"`
	Wrote    []string `json:"wrote,omitempty"`
}

func (u Undo) sameThing(other Undo) bool {
	return u.Kind == other.Kind && u.Path == other.Path && slices.Equal(u.Key, other.Key)
}

// UndoFormat is the stored undo record, oldest entry first.
var UndoFormat = host.Format[[]Undo]{Name: "undo record", Version: 1}

// recordUndo keeps the first entry for each thing: a later one would describe sbx's own work.
func recordUndo(v *host.View, path string, entries []Undo) error {
	record, _, err := UndoFormat.Read(v, path)
	if err != nil {
		return err
	}
	grown := false
	for _, entry := range entries {
		i := slices.IndexFunc(record, entry.sameThing)
		if i < 0 {
			record, grown = append(record, entry), true
			continue
		}
		for _, value := range entry.Wrote {
			// Where the first value that sbx wrote is not known, a later one must not pass for the only one.
			if len(record[i].Wrote) > 0 && !slices.Contains(record[i].Wrote, value) {
				record[i].Wrote, grown = append(record[i].Wrote, value), true
			}
		}
	}
	if !grown {
		return nil
	}
	return UndoFormat.Write(path, record)
}

func forgetUndo(path string, undone func(Undo) bool) error {
	record, _, err := UndoFormat.ReadNow(path)
	if err != nil {
		return err
	}
	return UndoFormat.Write(path, slices.DeleteFunc(record, undone))
}
