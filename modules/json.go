package modules

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
)

// JSON is the syntax of daemon.json: one object, or nothing at all.
var JSON = &Syntax{"JSON", decodeJSON, spliceJSON, locateJSON}

const jsonSpace = " \t\r\n"

func decodeJSON(text []byte) (table, error) {
	if len(bytes.Trim(text, jsonSpace)) == 0 {
		return table{}, nil
	}
	var values table
	err := json.Unmarshal(text, &values)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("line %d: %w", 1+bytes.Count(text[:max(0, syntax.Offset-1)], []byte("\n")), err)
	}
	if err != nil || values == nil {
		return nil, errors.New("it must hold one object, as in {}")
	}
	return values, nil
}

// spliceJSON writes a setting into the text with the text's own indentation, and changes no other byte.
func spliceJSON(text []byte, setting Setting, newline string) []byte {
	if len(bytes.Trim(text, jsonSpace)) == 0 {
		text = spliced(text, 0, 0, "{}"+newline)
	}
	start := bytes.IndexByte(text, '{')
	end := bytes.LastIndexByte(text, '}') + 1
	step := "  "
	if _, line, found := bytes.Cut(text[start:end], []byte("\n")); found {
		if indent := line[:len(line)-len(bytes.TrimLeft(line, " \t"))]; len(indent) > 0 {
			step = string(indent)
		}
	}
	lineAt := func(depth int) string { return newline + strings.Repeat(step, depth) }
	// nested is the value to write at a depth: the setting's own, inside the objects that are still missing.
	var nested func(depth int) string
	member := func(depth int) string {
		return lineAt(depth+1) + Set(setting.Key[depth]).Value + ": " + nested(depth+1)
	}
	nested = func(depth int) string {
		if depth == len(setting.Key) {
			return setting.Value
		}
		return "{" + member(depth) + lineAt(depth) + "}"
	}

	for depth, part := range setting.Key {
		if text[start] != '{' {
			return spliced(text, start, end, nested(depth))
		}
		child, found := jsonMember(text[start:end], part)
		if found {
			start, end = start+child.valueStart, start+child.valueEnd
			continue
		}
		last := start + len(bytes.TrimRight(text[start:end-1], jsonSpace))
		if last == start+1 {
			return spliced(text, last, last, member(depth)+lineAt(depth))
		}
		return spliced(text, last, last, ","+member(depth))
	}
	return spliced(text, start, end, setting.Value)
}

func locateJSON(text []byte, key []string) (at span, found bool) {
	at = span{valueStart: bytes.IndexByte(text, '{'), valueEnd: bytes.LastIndexByte(text, '}') + 1}
	for _, part := range key {
		offset := at.valueStart
		if offset < 0 || text[offset] != '{' {
			return span{}, false
		}
		if at, found = jsonMember(text[offset:at.valueEnd], part); !found {
			return span{}, false
		}
		at = span{offset + at.valueStart, offset + at.valueEnd, offset + at.start, offset + at.end}
	}
	return at, found
}

// jsonMember finds the last member with a name, which is the one that Docker's decoder uses. Its span includes one comma.
func jsonMember(object []byte, name string) (at span, found bool) {
	previousEnd := 0
	gjson.ParseBytes(object).ForEach(func(key, value gjson.Result) bool {
		end := value.Index + len(value.Raw)
		switch {
		case key.Str == name && previousEnd > 0:
			at, found = span{value.Index, end, previousEnd, end}, true
		case key.Str == name:
			at, found = span{value.Index, end, 1, len(object) - 1}, true
		case found && at.end == len(object)-1:
			// The match was the first member and is not the only one, so its span ends where this one starts.
			at.start, at.end = bytes.IndexByte(object, '"'), key.Index
		}
		previousEnd = end
		return true
	})
	return at, found
}
