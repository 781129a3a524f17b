package modules

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// TOML is the syntax of containerd's and Kata's configs.
var TOML = &Syntax{"TOML", decodeTOML, spliceTOML, locateTOML}

func decodeTOML(text []byte) (table, error) {
	values := table{}
	err := toml.Unmarshal(text, &values)
	if located, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := located.Position()
		return nil, fmt.Errorf("line %d: %w", line, err)
	}
	return values, err
}

// tomlLine is an assignment, or a table's header, which has no value.
type tomlLine struct {
	table, key []string // the key is whole, from the root
	span                // from the start of its first line to the end of its last
}

func tomlLines(text []byte) (lines []tomlLine) {
	var parser unstable.Parser
	parser.Reset(text)
	var current []string
	for parser.NextExpression() {
		expression := parser.Expression()
		key, keyStart, end := tomlKey(expression)
		line := tomlLine{span: span{start: bytes.LastIndexByte(text[:keyStart], '\n') + 1, end: len(text)}}
		if expression.Kind == unstable.KeyValue {
			line.valueStart = len(text) - len(bytes.TrimLeft(text[end:], " \t="))
			end = int(expression.Raw.Offset + expression.Raw.Length)
			line.valueEnd = end
			line.key = slices.Concat(current, key)
		} else {
			current, line.key = key, key
		}
		if rest := bytes.IndexAny(text[end:], "\r\n"); rest >= 0 {
			line.end = end + rest
		}
		line.table = current
		lines = append(lines, line)
	}
	return lines
}

// locateTOML finds a key. Its span includes the line ends that spliceTOML writes with it, so that cutting it out restores the text.
func locateTOML(text []byte, key []string) (span, bool) {
	lines := tomlLines(text)
	i := slices.IndexFunc(lines, func(line tomlLine) bool { return slices.Equal(line.key, key) })
	if i < 0 {
		return span{}, false
	}
	at := lines[i].span
	before := bytes.TrimSuffix(bytes.TrimSuffix(text[:at.start], []byte("\n")), []byte("\r"))
	after := bytes.TrimPrefix(bytes.TrimPrefix(text[at.end:], []byte("\r")), []byte("\n"))
	standsApart := len(before) == 0 || bytes.HasSuffix(before, []byte("\n")) || len(after) == 0 || after[0] == '\r' || after[0] == '\n'
	if at.start == 0 || at.valueEnd == 0 && standsApart {
		at.end = len(text) - len(after)
	}
	at.start = len(before)
	return at, true
}

func spliceTOML(text []byte, setting Setting, newline string) []byte {
	parent, name := setting.Key[:len(setting.Key)-1], setting.Key[len(setting.Key)-1:]
	assignment := dottedKey(name) + " = " + setting.Value

	insertAt, indent := -1, "" // the end of the last line of the setting's table
	for _, line := range tomlLines(text) {
		if line.valueEnd > 0 && slices.Equal(line.key, setting.Key) {
			return spliced(text, line.valueStart, line.valueEnd, setting.Value)
		}
		if slices.Equal(line.table, parent) {
			insertAt, indent = line.end, string(text[line.start:len(text)-len(bytes.TrimLeft(text[line.start:], " \t"))])
		}
	}
	switch {
	case insertAt >= 0:
		return spliced(text, insertAt, insertAt, newline+indent+assignment)
	case len(parent) == 0:
		return spliced(text, 0, 0, assignment+newline)
	default:
		return spliced(text, len(text), len(text), newline+"["+dottedKey(parent)+"]"+newline+assignment+newline)
	}
}

// tomlKey gives the key of an assignment or a table's header, and where it stands in the text.
func tomlKey(expression *unstable.Node) (key []string, start, end int) {
	for parts := expression.Key(); parts.Next(); {
		part := parts.Node()
		if key == nil {
			start = int(part.Raw.Offset)
		}
		key = append(key, string(part.Data))
		end = int(part.Raw.Offset + part.Raw.Length)
	}
	return key, start, end
}
