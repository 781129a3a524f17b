package modules

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/result"
)

const emptyTable = "{}"

// planRevert plans taking sbx's settings out of the file. It keeps all that others have written since.
func (f *ForeignFile) planRevert(v *host.View, edits []Edit) (*engine.Change, error) {
	settings, err := Recorded(v, engine.UndoSetting)
	if err != nil {
		return nil, err
	}
	settings = slices.DeleteFunc(settings, func(u engine.Undo) bool { return u.Path != f.Path })
	if len(settings) == 0 {
		return nil, nil
	}
	current, err := host.Files.Get(v, f.Path)
	if err != nil || !current.Exists {
		return nil, err
	}
	// The imports are not read, so that a broken one cannot block a teardown.
	before, err := f.parse(v, f.Path)
	if err != nil {
		return nil, err
	}
	change := &engine.Change{Action: result.Update, Restarts: f.Restarts}
	doc := before
	wanted := wantedSettings(edits, before)
	for _, entry := range slices.Backward(settings) {
		isTable := slices.ContainsFunc(settings, func(u engine.Undo) bool {
			return len(u.Key) > len(entry.Key) && slices.Equal(u.Key[:len(entry.Key)], entry.Key)
		})
		for _, setting := range wanted {
			// The record may not list what sbx wrote, so count the value that it wants now as its own too.
			if slices.Equal(setting.Key, entry.Key) {
				entry.Wrote = append(entry.Wrote, setting.Value)
			}
		}
		if doc, err = f.revertKey(doc, entry, isTable); err != nil {
			return nil, fmt.Errorf("%s: %w", f.Path, err)
		}
		if !isTable {
			change.Differs(dottedKey(entry.Key), before.Get(entry.Key...), doc.Get(entry.Key...))
		}
	}
	if len(change.Fields) == 0 {
		return nil, nil
	}
	f.rewrite(change, current, doc.Text)

	files, err := Recorded(v, engine.UndoFile)
	if i := slices.IndexFunc(files, func(u engine.Undo) bool { return u.Path == f.Path }); i >= 0 && isBlank(doc.Text) {
		f.rewrite(change, current, bytes.Clone(files[i].Value))
		if !files[i].Existed {
			change.Action = result.Delete
			change.Apply = func(context.Context) error { return host.Remove(f.Path) }
		}
	}
	return change, err
}

// revertKey returns the document with one recorded key as it was, unless others have changed or come to need that key.
func (f *ForeignFile) revertKey(doc Document, entry engine.Undo, isTable bool) (Document, error) {
	now := doc.Get(entry.Key...)
	tableInUse := isTable && now != emptyTable
	changedByOthers := !isTable && len(entry.Wrote) > 0 && !slices.Contains(entry.Wrote, now)
	versionInUse := f.VersionKey != "" && slices.Equal(entry.Key, []string{f.VersionKey}) && len(doc.Keys()) > 1
	switch {
	case tableInUse && !entry.Existed:
		return doc.withoutRedundantHeader(entry.Key), nil
	case now == "", tableInUse, changedByOthers, versionInUse:
		return doc, nil
	case entry.Existed:
		return doc.WithSpelling(Setting{entry.Key, string(entry.Value)}, entry.Spelling)
	}
	return doc.Without(entry.Key...)
}
