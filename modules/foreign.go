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
	// VersionKey, if set, is the key that says how the others are read. A teardown leaves it as long as the file has any other key.
	VersionKey string
	// ImportsKey, if set, is the key that lists the files that this one imports.
	ImportsKey string
}

// The foreign files.
var (
	DockerConfig     = &ForeignFile{ID: "docker.config", Path: paths.DockerConfig, Syntax: JSON, Restarts: []string{paths.DockerUnit}}
	ContainerdConfig = &ForeignFile{ID: "containerd.config", Path: paths.ContainerdConfig, Syntax: TOML,
		Restarts: []string{paths.ContainerdUnit, paths.DockerUnit}, VersionKey: "version", ImportsKey: "imports"}
)

// Edit is one domain's settings in a foreign file. They may depend on what the file holds.
type Edit struct {
	File     *ForeignFile
	Settings func(Document) []Setting
	// CheckBefore, if set, returns an error for a problem that no edit of the file can fix.
	CheckBefore func(Document) error
	// CheckAfter, if set, validates the edited text before it replaces the file. It is called only if there is something to change.
	CheckAfter func(v *host.View, edited Document) error
}

// Read parses the file and its imports. One that is absent or empty is an empty document.
func (f *ForeignFile) Read(v *host.View) (Document, error) {
	doc, err := f.parse(v, f.Path)
	if err == nil && f.ImportsKey != "" {
		doc.Imports, err = f.readImports(v, doc)
	}
	return doc, err
}

func (f *ForeignFile) parse(v *host.View, path string) (Document, error) {
	file, err := host.Files.Get(v, path)
	if err != nil {
		return Document{}, err
	}
	doc, err := f.Syntax.Parse(file.Data)
	if err != nil {
		return Document{}, fmt.Errorf("%s is not valid %s: %w. sbx edits only a file that it can read: mend it, or move it aside", path, f.Syntax.name, err)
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
			edits := slices.DeleteFunc(slices.Clone(edits), func(e Edit) bool { return e.File != file })
			resources = append(resources, engine.Resource{ID: file.ID, Stage: engine.Daemons,
				Teardown: func(v *host.View) (*engine.Change, error) { return file.planRevert(v, edits) },
				Plan:     func(v *host.View) (*engine.Change, error) { return file.plan(v, edits) }})
		}
	}
	return resources
}

func wantedSettings(edits []Edit, doc Document) (settings []Setting) {
	for _, edit := range edits {
		settings = append(settings, edit.Settings(doc)...)
	}
	return settings
}

func (f *ForeignFile) plan(v *host.View, edits []Edit) (*engine.Change, error) {
	doc, err := f.Read(v)
	if err != nil {
		return nil, err
	}
	for _, edit := range edits {
		if edit.CheckBefore == nil {
			continue
		}
		if err := edit.CheckBefore(doc); err != nil {
			return nil, err
		}
	}
	change := &engine.Change{Action: result.Update, Restarts: f.Restarts}
	var differing []Setting
	for _, setting := range wantedSettings(edits, doc) {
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
	for _, edit := range edits {
		if edit.CheckAfter == nil {
			continue
		}
		if err := edit.CheckAfter(v, edited); err != nil {
			return nil, err
		}
	}
	current, err := host.Files.Get(v, f.Path)
	if err != nil {
		return nil, err
	}
	// Record a blank file whole. It holds no secret, and undoing keys alone could not restore it.
	if isBlank(current.Data) {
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

// rewrite makes the change replace the file's content with text, as a trial.
func (f *ForeignFile) rewrite(change *engine.Change, current host.File, text []byte) {
	change.Trial = &engine.Trial{Path: f.Path, Existed: current.Exists, Before: current.Data, After: text}
	change.Apply = func(context.Context) error { return host.Rewrite(f.Path, text, current) }
}

// undoSetting returns the undo entries for a setting: one for its key, and one for each table that it would create or fill.
func (f *ForeignFile) undoSetting(doc Document, setting Setting) []engine.Undo {
	var entries []engine.Undo
	for depth := 1; depth <= len(setting.Key); depth++ {
		key := setting.Key[:depth]
		old := doc.Get(key...)
		// A table that is about to get its first header counts as absent, so that the header is removed again.
		if depth == len(setting.Key)-1 && old != emptyTable && !doc.inText(key) {
			old = ""
		}
		if old == "" || old == "null" || old == emptyTable || depth == len(setting.Key) {
			entries = append(entries, engine.Undo{Kind: engine.UndoSetting, Path: f.Path, Key: key, Existed: old != "", Value: []byte(old), Spelling: doc.Spelling(key...)})
		}
	}
	entries[len(entries)-1].Wrote = []string{setting.Value}
	return entries
}
