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
}

// table is decoded JSON or TOML of any shape.
type table = map[string]any

// Document is a config file's text with its meaning.
type Document struct {
	Text   []byte
	syntax *Syntax
	values table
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
	return Document{text, s, values}, err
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

func (d Document) lookup(key []string) (value any, ok bool) {
	value, ok = d.values, true
	for _, part := range key {
		inner, _ := value.(table)
		if value, ok = inner[part]; !ok {
			break
		}
	}
	return value, ok
}

func literal(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		return fmt.Sprint(value) // TOML's nan and inf
	}
	return string(text)
}

// With splices settings into the text. It parses each result, and fails unless that means
// exactly what the old text meant plus the setting.
func (d Document) With(settings ...Setting) (Document, error) {
	newline := "\n"
	if bytes.Contains(d.Text, []byte("\r\n")) {
		newline = "\r\n"
	}
	for _, setting := range settings {
		if d.Get(setting.Key...) == setting.Value {
			continue
		}
		body := bytes.TrimPrefix(d.Text, byteOrderMark)
		edited, err := d.syntax.Parse(slices.Concat(d.Text[:len(d.Text)-len(body)], d.syntax.splice(body, setting, newline)))
		want := withValue(d.values, setting.Key, json.RawMessage(setting.Value))
		if err != nil || literal(edited.values) != literal(want) {
			return Document{}, fmt.Errorf("cannot set %s without changing something else, as that part of the file is written twice or in an unusual form: set it to %s by hand",
				setting.Name(), setting.Value)
		}
		d = edited
	}
	return d, nil
}

// withValue copies a table with one value set. It gives nil for a value on the way that is no table,
// so that no edit which overwrites that value can match.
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
