package modules

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"pgregory.net/rapid"

	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/testkit"
)

// editedFile follows one foreign file through sbx's edit and its undoing.
type editedFile struct {
	resource engine.Resource
	record   []engine.Undo
	text     string
}

func newEditedFile(syntax *Syntax, text string, settings ...Setting) *editedFile {
	file := &ForeignFile{Path: "/config", Syntax: syntax, VersionKey: "version"}
	return &editedFile{resource: Merge(Edit{File: file, Settings: func(Document) []Setting { return settings }})[0], text: text}
}

func (l *editedFile) step(plan func(*host.View) (*engine.Change, error)) (changed bool, err error) {
	v := host.SeededView()
	seedFile(v, "/config", l.text)
	host.Stats.Seed(v, "/", host.Stat{Exists: true}, nil)
	seedRecord(v, l.record)
	change, err := plan(v)
	if change == nil {
		return false, err
	}
	for _, entry := range change.Undo {
		if !strings.Contains(recordKeys(l.record), recordKeys([]engine.Undo{entry})) {
			l.record = append(l.record, entry)
		}
	}
	l.text = string(change.Trial.After)
	return true, err
}

func recordKeys(record []engine.Undo) (keys string) {
	for _, entry := range record {
		keys += "<" + dottedKey(entry.Key) + ">"
	}
	return keys
}

// roundTrip says how edit, edit, undo, undo went wrong. A refusal to edit is no fault.
func roundTrip(syntax *Syntax, text string, settings ...Setting) (fault string) {
	l := newEditedFile(syntax, text, settings...)
	if _, err := l.step(l.resource.Plan); err != nil {
		return ""
	}
	edited := l.text
	if again, err := l.step(l.resource.Plan); again || err != nil {
		return "a second edit changes " + edited
	}
	if _, err := l.step(l.resource.Teardown); err != nil || l.text != text {
		return "it became\n" + edited + "\nand then\n" + l.text
	}
	if again, err := l.step(l.resource.Teardown); again || err != nil {
		return "a second undo changes it"
	}
	return ""
}

func TestEditThenUndoGivesTheSameBytes(t *testing.T) {
	keys := rapid.Custom(func(t *rapid.T) []string {
		return append(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b.b"}), 0, 3).Draw(t, "table"), rapid.SampledFrom([]string{"x", "z.z"}).Draw(t, "key"))
	})
	rapid.Check(t, func(t *rapid.T) {
		values := tables(2).Draw(t, "values")
		var settings []Setting
		for _, key := range rapid.SliceOfNDistinct(keys, 1, 4, dottedKey).Draw(t, "keys") {
			settings = append(settings, Set("ours", key...))
		}
		asJSON, _ := json.Marshal(values)
		if indent := rapid.SampledFrom([]string{"compact", "", "\t", "    "}).Draw(t, "indent"); indent != "compact" {
			asJSON, _ = json.MarshalIndent(values, "", indent)
		}
		var asTOML strings.Builder
		_ = toml.NewEncoder(&asTOML).SetIndentTables(rapid.Bool().Draw(t, "indented")).Encode(values)
		mark, newline := rapid.SampledFrom([]string{"", "\ufeff"}).Draw(t, "BOM"), rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "newline")
		ending, comment := rapid.SampledFrom([]string{"", "\n", "\n\n"}).Draw(t, "ending"), rapid.SampledFrom([]string{"", "# note\n", "\n"}).Draw(t, "comment")
		for syntax, text := range map[*Syntax]string{JSON: string(asJSON), TOML: comment + asTOML.String()} {
			text = mark + strings.ReplaceAll(strings.TrimRight(text, "\n")+ending, "\n", newline)
			if fault := roundTrip(syntax, text, settings...); fault != "" {
				t.Fatalf("%s %q: %s", syntax.name, text, fault)
			}
		}
	})
}

func fuzzUndo(f *testing.F, syntax *Syntax, seeds ...string) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if fault := roundTrip(syntax, text, Set("ours", "k"), Set(true, "a", "b"), Set(1, "a", "c.d", "e")); fault != "" {
			t.Fatalf("%q: %s", text, fault)
		}
	})
}

func FuzzJSONUndo(f *testing.F) {
	fuzzUndo(f, JSON, "", "\ufeff", " { }\n", `{"a": null}`, "{\"k\":\"\xfd\"}", `{"a": { }, "k": "\u00e9"}`, `{"a":{"c.d":{"e":1.50}}}`)
}

func FuzzTOMLUndo(f *testing.F) {
	fuzzUndo(f, TOML, "", "# only", "k = '' # c\r\n", "[a]\nb = [1, # c\n2]\n[a.'c.d']\n", "x = 1", "[a.z] ")
}

func TestUndoKeepsWhatOthersWroteSince(t *testing.T) {
	version := []Setting{Set(2, "version"), poolSettings[0]}
	for name, c := range map[string]struct {
		syntax                 *Syntax
		settings               []Setting
		text, old, later, want string
	}{
		"a key of theirs after ours":   {JSON, dockerSettings[:1], `{"a": 1}`, `"devmapper"`, `"devmapper", "b": 2`, `{"a": 1, "b": 2}`},
		"a key in a file of ours":      {JSON, dockerSettings[:1], "", `"devmapper"`, "\"devmapper\",\n  \"b\": 2", "{\n  \"b\": 2\n}\n"},
		"a key in a table of ours":     {JSON, dockerSettings[1:2], `{"a": 1}`, "true", `true, "cdi": true`, "{\"a\": 1,\n  \"features\": {\n    \"cdi\": true\n  }}"},
		"our key, with their value":    {JSON, dockerSettings[:1], `{"storage-driver": "overlay2"}`, "devmapper", "btrfs", `{"storage-driver": "btrfs"}`},
		"a table after ours":           {TOML, poolSettings[:1], "a = 1", "\"pool\"\n", "\"pool\"\n[debug]\n", "a = 1\n[debug]\n"},
		"a comment":                    {TOML, version, "", "version", "# mine\nversion", "# mine\n"},
		"tables that need our version": {TOML, version, "", "\"pool\"\n", "\"pool\"\n\n[debug]\n", "version = 2\n\n[debug]\n"},
	} {
		l := newEditedFile(c.syntax, c.text, c.settings...)
		_, err := l.step(l.resource.Plan)
		testkit.Must(t, err)
		l.text = strings.Replace(l.text, c.old, c.later, 1)
		if _, err := l.step(l.resource.Teardown); err != nil || l.text != c.want {
			t.Errorf("%s: got %q, %v, want %q", name, l.text, err, c.want)
		}
	}
}

func TestARecordWithNoSpellingsIsUndoneByValueAndStillSparesLaterEdits(t *testing.T) {
	l := newEditedFile(TOML, "[plugins.'io.devmapper']\npool_name = ''\n", poolSettings...)
	_, err := l.step(l.resource.Plan)
	testkit.Must(t, err)
	for i := range l.record {
		l.record[i].Spelling, l.record[i].Wrote = nil, nil
	}
	l.text = strings.Replace(l.text, "true", "false", 1)
	if _, err := l.step(l.resource.Teardown); err != nil || l.text != "[plugins.'io.devmapper']\npool_name = \"\"\ndiscard_blocks = false\n" {
		t.Errorf("got %q, %v", l.text, err)
	}
}

func TestAForeignFileThatSbxMadeIsRemovedWithItsFolder(t *testing.T) {
	dir := t.TempDir()
	resource := daemonJSON(t, filepath.Join(dir, "docker", "daemon.json"))
	record := converge(t, resource).Undo
	tearDown(t, record, resource, Restore("", 0))
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
}
