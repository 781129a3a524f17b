package inspect

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// role is what a value is to the provider. An array hands its role to its elements.
type role int

const (
	ordinary role = iota // every rule applies, at any depth
	opaque               // a schema or a tool's arguments: data that the provider does not act on
	request
	tool
	source
	fallback
)

// guarded lists the keys that a rule looks at.
var guarded = []string{"type", "model", "fallbacks", "tools", "definition", "source", "mcp_servers", "container", "file_id", "thread"}

// knownFields are the top-level keys of the Messages API. Others pass, and are named in the log.
var knownFields = []string{
	"anthropic_beta", "anthropic_version", "cache_control", "compaction", "container", "context_management", "diagnostics",
	"fallback_credit_token", "fallbacks", "inference_geo", "max_tokens", "mcp_servers", "messages", "metadata", "model",
	"output_config", "output_format", "safeguards", "service_tier", "speed", "stop_sequences", "stream", "system",
	"temperature", "thinking", "thread", "tool_choice", "tools", "top_k", "top_p",
}

// roleOf gives the role of the value under a key.
func roleOf(parent role, key []byte) role {
	if parent == opaque {
		return opaque
	}
	switch string(key) {
	case "tools", "definition":
		return tool
	case "source":
		return source
	case "fallbacks":
		if parent == request {
			return fallback
		}
	case "input_schema", "input_examples":
		if parent == tool {
			return opaque
		}
	}
	return ordinary
}

// holdsData reports whether, in an object of this type, the value under key is the client's own data.
// The type may come after the key, so what the rules find there is held back until the object ends.
func holdsData(objectType, key string) bool {
	return objectType == "tool_use" && key == "input" || objectType == "json_schema" && key == "schema"
}

// vetType refuses an object whose type would make the provider act for the guest. objectType is "" if it has none.
func vetType(r role, objectType string) error {
	switch {
	case r == tool && objectType != "" && objectType != "custom":
		return fmt.Errorf("the tool type %.60q is run or defined by the provider; only custom tools may be offered", objectType)
	case r == source && objectType != "base64" && objectType != "text" && objectType != "content":
		return fmt.Errorf("a source of type %.60q would have the provider fetch it; send the content inline", objectType)
	}
	switch objectType {
	case "container_upload", "server_tool_use", "mcp_tool_use", "mcp_toolset":
		return fmt.Errorf("a block of type %q uses the provider's own tools or storage", objectType)
	}
	return nil
}

// vetPresence refuses a key that may only be null or an empty list. It is called for a key with any other value.
func vetPresence(key []byte) error {
	switch string(key) {
	case "mcp_servers":
		return fmt.Errorf("%q would have the provider connect to a server", key)
	case "container", "file_id", "thread":
		return fmt.Errorf("%q reaches state that is shared with the whole workspace", key)
	}
	return nil
}

var guardedByFold = func() map[string]string {
	folds := map[string]string{}
	for _, key := range guarded {
		folds[string(fold(nil, []byte(key)))] = key
	}
	return folds
}()

// vetSpelling refuses a key that is not a guarded one, but that a lenient parser would take for it.
func vetSpelling(key []byte) error {
	var buffer [32]byte
	if meant, found := guardedByFold[string(fold(buffer[:0], key))]; found && meant != string(key) {
		return fmt.Errorf("the key %.60q could be read as %q", key, meant)
	}
	return nil
}

// fold appends a key as the most lenient parser sees it: in any case, with or without separators, up to a NUL.
func fold(folded, key []byte) []byte {
	const longestGuarded = 16
	for len(key) > 0 && key[0] != 0 && len(folded) <= longestGuarded {
		r, size := utf8.DecodeRune(key)
		key = key[size:]
		if r >= 'a' && r <= 'z' {
			folded = append(folded, byte(r))
		} else if !strings.ContainsRune("_- \ufffd", r) && unicode.IsPrint(r) {
			folded = utf8.AppendRune(folded, unicode.ToLower(unicode.ToUpper(r)))
		}
	}
	return folded
}

func isKnownField(key []byte) bool { return slices.Contains(knownFields, string(key)) }
