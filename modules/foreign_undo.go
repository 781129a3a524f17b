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

// planGivingBack takes sbx's settings out of the file, and keeps all that others have written since.
func (f *ForeignFile) planGivingBack(v *host.View, edits []Edit) (*engine.Change, error) {
	settings, err := Recorded(v, engine.UndoSetting)
	if settings = slices.DeleteFunc(settings, func(u engine.Undo) bool { return u.Path != f.Path }); err != nil || len(settings) == 0 {
		return nil, err
	}
	current, err := host.Files.Get(v, f.Path)
	if err != nil || !current.Exists {
		return nil, err
	}
	before, err := f.parse(v, f.Path) // a broken import must not stand in the way
	if err != nil {
		return nil, err
	}
	change, doc := &engine.Change{Action: result.Update, Restarts: f.Restarts}, before
	wanted := wantedBy(edits, before)
	for _, entry := range slices.Backward(settings) {
		isTable := slices.ContainsFunc(settings, func(u engine.Undo) bool {
			return len(u.Key) > len(entry.Key) && slices.Equal(u.Key[:len(entry.Key)], entry.Key)
		})
		for _, setting := range wanted {
			if slices.Equal(setting.Key, entry.Key) { // the record may not say what sbx wrote
				entry.Wrote = append(entry.Wrote, setting.Value)
			}
		}
		if doc, err = f.giveBack(doc, entry, isTable); err != nil {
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
		if f.rewrite(change, current, bytes.Clone(files[i].Value)); !files[i].Existed {
			change.Action, change.Apply = result.Delete, func(context.Context) error { return host.Remove(f.Path) }
		}
	}
	return change, err
}

func (f *ForeignFile) giveBack(doc Document, entry engine.Undo, isTable bool) (Document, error) {
	now := doc.Get(entry.Key...)
	switch {
	case isTable && now != emptyTable && !entry.Existed:
		return doc.withoutIdleHeader(entry.Key), nil
	case now == "",
		isTable && now != emptyTable,
		!isTable && len(entry.Wrote) > 0 && !slices.Contains(entry.Wrote, now), // it is someone else's now
		f.Dialect != "" && slices.Equal(entry.Key, []string{f.Dialect}) && len(doc.Keys()) > 1:
		return doc, nil
	case entry.Existed:
		return doc.Respelt(Setting{entry.Key, string(entry.Value)}, entry.Spelling)
	}
	return doc.Without(entry.Key...)
}
