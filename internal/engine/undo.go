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
)

// Undo is how one thing stood before sbx first touched it.
type Undo struct {
	Kind    UndoKind    `json:"kind"`
	Path    string      `json:"path"`
	Key     []string    `json:"key,omitempty"`
	Existed bool        `json:"existed"`
	Value   []byte      `json:"value,omitempty"`
	Mode    fs.FileMode `json:"mode,omitempty"`
}

// UndoFormat is the stored undo record, oldest entry first.
var UndoFormat = host.Format[[]Undo]{Name: "undo record", Version: 1}

// recordUndo keeps the first entry for each thing: a later one would describe sbx's own work.
func recordUndo(v *host.View, path string, entries []Undo) error {
	record, _, err := UndoFormat.Read(v, path)
	if err != nil {
		return err
	}
	known := len(record)
	for _, entry := range entries {
		if !slices.ContainsFunc(record, func(u Undo) bool {
			return u.Kind == entry.Kind && u.Path == entry.Path && slices.Equal(u.Key, entry.Key)
		}) {
			record = append(record, entry)
		}
	}
	if len(record) == known {
		return nil
	}
	return UndoFormat.Write(path, record)
}
