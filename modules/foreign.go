package modules

import (
	"context"
	"fmt"
	"slices"

	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
)

// ForeignFile is someone else's config file, in which sbx sets some keys and keeps every other byte.
// Such a file may hold secrets, so a plan shows only sbx's own keys.
type ForeignFile struct {
	ID       string
	Path     string
	Syntax   *Syntax
	Restarts []string
	// Dialect, if set, is the key that says how the others are read. Once set, it stays as long as any of them does.
	Dialect string
}

// The foreign files.
var (
	DockerConfig     = &ForeignFile{"docker.config", paths.DockerConfig, JSON, []string{paths.DockerUnit}, ""}
	ContainerdConfig = &ForeignFile{"containerd.config", paths.ContainerdConfig, TOML, []string{paths.ContainerdUnit, paths.DockerUnit}, "version"}
)

// Edit is one domain's settings in a foreign file. They may depend on what the file holds.
type Edit struct {
	File     *ForeignFile
	Settings func(Document) []Setting
}

// Read parses the file. One that is absent or empty is an empty document.
func (f *ForeignFile) Read(v *host.View) (Document, error) {
	file, err := host.Files.Get(v, f.Path)
	if err != nil {
		return Document{}, err
	}
	doc, err := f.Syntax.Parse(file.Data)
	if err != nil {
		return Document{}, fmt.Errorf("%s is not valid %s: %w. sbx edits only a file that it can read: mend it, or move it aside", f.Path, f.Syntax.name, err)
	}
	return doc, nil
}

// Merge gives one resource for each foreign file, with the settings of all its edits.
func Merge(edits ...Edit) []engine.Resource {
	var resources []engine.Resource
	var seen []*ForeignFile
	for _, edit := range edits {
		if file := edit.File; !slices.Contains(seen, file) {
			seen = append(seen, file)
			resources = append(resources, engine.Resource{ID: file.ID, Stage: engine.Daemons,
				Teardown: func(v *host.View) (*engine.Change, error) { return file.planGivingBack(v, edits) },
				Plan:     func(v *host.View) (*engine.Change, error) { return file.plan(v, edits) }})
		}
	}
	return resources
}

func (f *ForeignFile) wanted(doc Document, edits []Edit) (settings []Setting) {
	for _, edit := range edits {
		if edit.File == f {
			settings = append(settings, edit.Settings(doc)...)
		}
	}
	return settings
}

func (f *ForeignFile) plan(v *host.View, edits []Edit) (*engine.Change, error) {
	doc, err := f.Read(v)
	if err != nil {
		return nil, err
	}
	change := &engine.Change{Action: result.Update, Restarts: f.Restarts}
	var differing []Setting
	for _, setting := range f.wanted(doc, edits) {
		if change.Differs(setting.Name(), doc.Get(setting.Key...), setting.Value) {
			differing = append(differing, setting)
			change.Undo = append(change.Undo, f.undoSetting(doc, setting)...)
		}
	}
	if len(differing) == 0 {
		return nil, nil
	}
	edited, err := doc.With(differing...)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.Path, err)
	}
	current, err := host.Files.Get(v, f.Path)
	if err != nil {
		return nil, err
	}
	if isBlank(current.Data) { // it has no secret, and no key by which to know it again
		parents, err := UndoParents(v, f.Path)
		if err != nil {
			return nil, err
		}
		change.Undo = slices.Concat(parents, []engine.Undo{undoFile(f.Path, current)}, change.Undo)
	}
	if !current.Exists {
		change.Action = result.Create
	}
	f.rewrite(change, current, edited.Text)
	return change, nil
}

func (f *ForeignFile) rewrite(change *engine.Change, current host.File, text []byte) {
	change.Trial = &engine.Trial{Path: f.Path, Existed: current.Exists, Before: current.Data, After: text}
	change.Apply = func(context.Context) error { return host.Rewrite(f.Path, text, current) }
}

// undoSetting also records the tables that the setting would make or fill, so that undoing leaves them as they were.
func (f *ForeignFile) undoSetting(doc Document, setting Setting) []engine.Undo {
	var entries []engine.Undo
	for depth := 1; depth <= len(setting.Key); depth++ {
		key := setting.Key[:depth]
		old := doc.Get(key...)
		if depth == len(setting.Key)-1 && old != emptyTable && !doc.isSpelt(key) { // it is about to get a header
			old = ""
		}
		if old == "" || old == "null" || old == emptyTable || depth == len(setting.Key) {
			entries = append(entries, engine.Undo{Kind: engine.UndoSetting, Path: f.Path, Key: key, Existed: old != "", Value: []byte(old), Spelling: doc.Spelling(key...)})
		}
	}
	entries[len(entries)-1].Wrote = []string{setting.Value}
	return entries
}
