package modules

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// Syntax is a config language that sbx can edit in place.
type Syntax struct {
	name   string
	decode func(text []byte) (table, error)
	splice func(text []byte, setting Setting, newline string) []byte
	locate func(text []byte, key []string) (span, bool)
}

// span locates a key in a text by byte offsets. valueStart and valueEnd bound its value, and are zero for a table's header.
// start and end bound all that has to be cut to remove the key.
type span struct{ valueStart, valueEnd, start, end int }

// table is decoded JSON or TOML of any shape.
type table = map[string]any

// Document is a config file's text together with its decoded values.
type Document struct {
	Text []byte
	// Imports are the files that it imports, in the order in which they override it. Only ForeignFile.Read fills them in.
	Imports []Import
	syntax  *Syntax
	values  table
}

var byteOrderMark = []byte("\ufeff")

// maxDocumentSize is far above any real config, and keeps a recursive parser's stack small.
const maxDocumentSize = 1 << 20

// Parse reads a document.
func (s *Syntax) Parse(text []byte) (Document, error) {
	if len(text) > maxDocumentSize {
		return Document{}, fmt.Errorf("it is larger than %d MiB", maxDocumentSize>>20)
	}
	values, err := s.decode(bytes.TrimPrefix(text, byteOrderMark))
	return Document{Text: text, syntax: s, values: values}, err
}

// Get gives the value at a key as JSON, or "" if there is none.
func (d Document) Get(key ...string) string {
	value, ok := d.lookup(key)
	if !ok {
		return ""
	}
	return literal(value)
}

// Keys lists the keys of a table, sorted.
func (d Document) Keys(key ...string) []string {
	value, _ := d.lookup(key)
	inner, _ := value.(table)
	return slices.Sorted(maps.Keys(inner))
}

// Flat returns every value that is not a table, by its dotted key.
func (d Document) Flat(within ...string) map[string]string {
	flat := map[string]string{}
	for _, name := range d.Keys(within...) {
		key := append(slices.Clone(within), name)
		if inner := d.Flat(key...); len(inner) > 0 {
			maps.Copy(flat, inner)
		} else if value := d.Get(key...); value != emptyTable {
			flat[dottedKey(key)] = value
		}
	}
	return flat
}

func (d Document) lookup(key []string) (value any, ok bool) {
	value = d.values
	for _, part := range key {
		inner, _ := value.(table)
		value, ok = inner[part]
		if !ok {
			return nil, false
		}
	}
	return value, true
}

func literal(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		return fmt.Sprint(value) // TOML's nan and inf
	}
	return string(text)
}

// With returns the document with the settings spliced into its text. It parses each result, and fails unless that
// decodes to exactly the old values plus the setting.
func (d Document) With(settings ...Setting) (Document, error) {
	newline := "\n"
	if bytes.Contains(d.Text, []byte("\r\n")) {
		newline = "\r\n"
	}
	for _, setting := range settings {
		if d.Get(setting.Key...) == setting.Value {
			continue
		}
		edited, err := d.withBody(d.syntax.splice(d.body(), setting, newline))
		if err != nil || !edited.differsOnlyBy(d, setting) {
			return Document{}, errUnsafeEdit("set", setting.Key, "set it to "+setting.Value)
		}
		d = edited
	}
	return d, nil
}

// differsOnlyBy reports whether d decodes to the values of original plus the setting.
func (d Document) differsOnlyBy(original Document, setting Setting) bool {
	return literal(d.values) == literal(withValue(original.values, setting.Key, json.RawMessage(setting.Value)))
}

func errUnsafeEdit(verb string, key []string, remedy string) error {
	return fmt.Errorf("cannot %s %s without changing something else, as that part of the file is written twice or in an unusual form: %s by hand",
		verb, dottedKey(key), remedy)
}

func (d Document) body() []byte { return bytes.TrimPrefix(d.Text, byteOrderMark) }

func (d Document) withBody(body []byte) (Document, error) {
	return d.syntax.Parse(slices.Concat(d.Text[:len(d.Text)-len(d.body())], body))
}

// Spelling returns a value exactly as the text has it.
func (d Document) Spelling(key ...string) []byte {
	at, _ := d.syntax.locate(d.body(), key)
	return append([]byte(nil), d.body()[at.valueStart:at.valueEnd]...)
}

// WithSpelling is With, but writes the value as the given bytes. It falls back to With if the key is not in the text,
// or if the bytes do not decode to the setting's value.
func (d Document) WithSpelling(setting Setting, spelling []byte) (Document, error) {
	if at, _ := d.syntax.locate(d.body(), setting.Key); at.valueEnd > 0 && len(spelling) > 0 {
		edited, err := d.withBody(spliced(d.body(), at.valueStart, at.valueEnd, string(spelling)))
		if err == nil && edited.differsOnlyBy(d, setting) {
			return edited, nil
		}
	}
	return d.With(setting)
}

// Without cuts a key out of the text, under the same check as With.
func (d Document) Without(key ...string) (Document, error) {
	at, found := d.syntax.locate(d.body(), key)
	edited, err := d.withBody(spliced(d.body(), at.start, at.end, ""))
	if !found || err != nil || edited.Get(key...) != "" || literal(withoutKey(edited.values, key)) != literal(withoutKey(d.values, key)) {
		return Document{}, errUnsafeEdit("remove", key, "take it out")
	}
	return edited, nil
}

// inText reports whether a key is written in the text. A TOML table may exist only through the tables inside it.
func (d Document) inText(key []string) bool {
	_, found := d.syntax.locate(d.body(), key)
	return found
}

// withoutRedundantHeader cuts out a table's header, if the text decodes to the same values without it.
func (d Document) withoutRedundantHeader(key []string) Document {
	at, _ := d.syntax.locate(d.body(), key)
	edited, err := d.withBody(spliced(d.body(), at.start, at.end, ""))
	if err == nil && at.valueEnd == 0 && literal(edited.values) == literal(d.values) {
		return edited
	}
	return d
}

// withoutKey copies a table without one key, and without the tables that this leaves empty.
// In TOML, a table that has no header disappears with its last key.
func withoutKey(t table, key []string) table {
	copied := maps.Clone(t)
	if inner, isTable := t[key[0]].(table); isTable && len(key) > 1 {
		if rest := withoutKey(inner, key[1:]); len(rest) > 0 {
			copied[key[0]] = rest
			return copied
		}
	}
	delete(copied, key[0])
	return copied
}

// isBlank reports whether a text has no key and no comment.
func isBlank(text []byte) bool { return len(bytes.Trim(text, "\ufeff{}"+jsonSpace)) == 0 }

// withValue copies a table with one value set. It returns nil if the key leads through a value that is not a table,
// so that an edit that overwrites that value never compares equal.
func withValue(t table, key []string, value json.RawMessage) table {
	copied := table{}
	maps.Copy(copied, t)
	if len(key) == 1 {
		copied[key[0]] = value
		return copied
	}
	inner, isTable := t[key[0]].(table)
	if !isTable && t[key[0]] != nil {
		return nil
	}
	copied[key[0]] = withValue(inner, key[1:], value)
	return copied
}

func spliced(text []byte, start, end int, insert string) []byte {
	return slices.Concat(text[:start], []byte(insert), text[end:])
}
