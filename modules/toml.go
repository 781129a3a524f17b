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
var TOML = &Syntax{"TOML", decodeTOML, spliceTOML}

func decodeTOML(text []byte) (table, error) {
	values := table{}
	err := toml.Unmarshal(text, &values)
	if located, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := located.Position()
		return nil, fmt.Errorf("line %d: %w", line, err)
	}
	return values, err
}

func spliceTOML(text []byte, setting Setting, newline string) []byte {
	parent, name := setting.Key[:len(setting.Key)-1], setting.Key[len(setting.Key)-1:]
	assignment := dottedKey(name) + " = " + setting.Value

	var parser unstable.Parser
	parser.Reset(text)
	var current []string
	insertAt, indent := -1, "" // the end of the last line of the setting's table
	for parser.NextExpression() {
		expression := parser.Expression()
		key, keyStart, end := tomlKey(expression)
		if expression.Kind == unstable.KeyValue {
			valueStart := end + len(text[end:]) - len(bytes.TrimLeft(text[end:], " \t="))
			end = int(expression.Raw.Offset + expression.Raw.Length)
			if slices.Equal(slices.Concat(current, key), setting.Key) {
				return spliced(text, valueStart, end, setting.Value)
			}
		} else {
			current = key
		}
		if slices.Equal(current, parent) {
			line := text[bytes.LastIndexByte(text[:keyStart], '\n')+1:]
			indent = string(line[:len(line)-len(bytes.TrimLeft(line, " \t"))])
			insertAt = len(text)
			if rest := bytes.IndexAny(text[end:], "\r\n"); rest >= 0 {
				insertAt = end + rest
			}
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
		key, end = append(key, string(part.Data)), int(part.Raw.Offset+part.Raw.Length)
	}
	return key, start, end
}
