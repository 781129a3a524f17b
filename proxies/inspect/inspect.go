// Package inspect decides whether the body of a model call could make the provider
// reach out for the guest. It reads the body once and never changes it, so it
// also refuses whatever the provider's parser might read differently.
package inspect

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"
)

const (
	// MaxDepth is how deep objects and arrays may nest.
	MaxDepth = 128
	// MaxKeys is how many keys an object may have, with those of the objects around it.
	MaxKeys = 100_000

	maxModels   = 8
	maxUnknown  = 8
	maxNameSize = 4 << 10 // of a key, a type or a model
)

// Summary is what the proxy needs to know of a body.
type Summary struct {
	Model         string
	OtherModels   []string // named anywhere else, as a fallback is; a word such as "default" stands for those that the provider picks
	UnknownFields []string // the first few top-level keys that are not in the known API
}

// Body checks the JSON body of a model call. The error is for the guest to read.
func Body(data []byte) (Summary, error) {
	if !utf8.Valid(data) {
		return Summary{}, errors.New("the body is not valid UTF-8")
	}
	w := walker{scanner: scanner{data: data}}
	if w.peek() != '{' {
		return Summary{}, errors.New("the body is not a JSON object")
	}
	if _, err := w.value(request, 1); err != nil {
		return Summary{}, err
	}
	w.peek() // skips trailing white space
	if w.at != len(data) {
		return Summary{}, errors.New("the body goes on after its JSON object")
	}
	if w.violation != nil {
		return Summary{}, w.violation
	}
	return w.summary, nil
}

// walker reads a body and applies the rules. Its methods return an error only for a body that cannot be read. They
// record a broken rule and go on, because a later key may show that it was in the client's own data.
type walker struct {
	scanner
	keys      [][]byte // of every object that is open
	violation error
	summary   Summary
}

func (w *walker) noteViolation(violation error) { w.violation = cmp.Or(w.violation, violation) }

// valueInfo holds what the rules need to know of a value.
type valueInfo struct {
	text  quoted // nil unless it is a string
	null  bool
	empty bool // null or []
}

func (w *walker) value(r role, depth int) (valueInfo, error) {
	switch first := w.peek(); {
	case (first == '{' || first == '[') && depth > MaxDepth:
		return valueInfo{}, fmt.Errorf("the body nests deeper than %d levels", MaxDepth)
	case first == '{':
		return valueInfo{}, w.members(r, depth)
	case first == '[':
		return w.elements(r, depth)
	case first == '"':
		text, err := w.str()
		if err == nil && r == fallback {
			w.noteModel(valueInfo{text: text}.identifier())
		}
		if r == tool && depth <= 3 {
			w.noteViolation(errors.New("a tool must be an object")) // a bare name could only be one of the provider's
		}
		return valueInfo{text: text}, err
	default:
		return valueInfo{null: first == 'n', empty: first == 'n'}, w.literal()
	}
}

func (w *walker) elements(r role, depth int) (valueInfo, error) {
	w.take('[')
	if w.take(']') {
		return valueInfo{empty: true}, nil
	}
	for more := true; more; more = w.take(',') {
		if _, err := w.value(r, depth+1); err != nil {
			return valueInfo{}, err
		}
	}
	if !w.take(']') {
		return valueInfo{}, w.malformed()
	}
	return valueInfo{}, nil
}

// openObject is what is known of an object so far.
type openObject struct {
	role     role
	kind     string // its "type"
	deferred []deferredFinding
}

// deferredFinding is what was found under a key that may hold the client's own data.
type deferredFinding struct {
	key       string
	violation error
	models    []string
}

func (w *walker) members(r role, depth int) error {
	w.take('{')
	o, outer := openObject{role: r}, len(w.keys)
	for more := w.peek() != '}'; more; more = w.take(',') {
		if err := w.member(&o, depth); err != nil {
			return err
		}
	}
	if !w.take('}') {
		return w.malformed()
	}
	own := w.keys[outer:]
	w.keys = w.keys[:outer]
	slices.SortFunc(own, bytes.Compare)
	for i := 1; i < len(own); i++ {
		if bytes.Equal(own[i-1], own[i]) {
			return fmt.Errorf("the key %.60q is repeated", own[i])
		}
	}
	if r != opaque {
		w.noteViolation(vetType(r, o.kind))
	}
	if r == fallback && !slices.ContainsFunc(own, func(key []byte) bool { return string(key) == "model" }) {
		w.noteModel(notAName) // the provider would pick one
	}
	for _, deferred := range o.deferred {
		if r != request && holdsData(o.kind, deferred.key) {
			continue
		}
		w.noteViolation(deferred.violation)
		for _, model := range deferred.models {
			w.noteModel(model)
		}
	}
	return nil
}

func (w *walker) member(o *openObject, depth int) error {
	name, err := w.str()
	if err != nil {
		return err
	}
	if !w.take(':') {
		return w.malformed()
	}
	if len(w.keys) >= MaxKeys || len(name) > maxNameSize {
		return fmt.Errorf("an object has more than %d keys, or a key of more than %d bytes", MaxKeys, maxNameSize)
	}
	key := name.decode()
	w.keys = append(w.keys, key)
	violation, models := w.violation, len(w.summary.OtherModels)
	value, err := w.value(roleOf(o.role, key), depth+1)
	if err != nil || o.role == opaque {
		return err
	}
	mayBeData := string(key) == "input" || string(key) == "schema"
	if mayBeData && violation == nil && (w.violation != nil || len(w.summary.OtherModels) > models) {
		o.deferred = append(o.deferred, deferredFinding{string(key), w.violation, slices.Clone(w.summary.OtherModels[models:])})
		w.violation, w.summary.OtherModels = nil, w.summary.OtherModels[:models]
	}
	w.judge(o, key, value)
	return nil
}

func (w *walker) judge(o *openObject, key []byte, value valueInfo) {
	w.noteViolation(vetSpelling(key))
	if !value.empty {
		w.noteViolation(vetPresence(key))
	}
	switch {
	case string(key) == "type" && !value.null:
		o.kind = value.identifier()
	case string(key) == "model" && o.role == request:
		w.summary.Model = value.identifier()
	case string(key) == "model" && (o.role == fallback || !value.null):
		w.noteModel(value.identifier())
	}
	if o.role == request && !isKnownField(key) && len(w.summary.UnknownFields) < maxUnknown {
		w.summary.UnknownFields = append(w.summary.UnknownFields, string(key))
	}
}

// noteModel records a model that is named outside the top-level model key. Any position counts, because the API keeps
// gaining places for a model.
func (w *walker) noteModel(model string) {
	switch {
	case slices.Contains(w.summary.OtherModels, model):
	case len(w.summary.OtherModels) == maxModels:
		w.noteViolation(fmt.Errorf("the body names more than %d other models", maxModels))
	default:
		w.summary.OtherModels = append(w.summary.OtherModels, model)
	}
}

const notAName = "(not a name)"

// identifier returns the value of a short string that is not empty. For any other value it returns notAName, which no list
// allows.
func (s valueInfo) identifier() string {
	if len(s.text) <= len(`""`) || len(s.text) > maxNameSize {
		return notAName
	}
	return string(s.text.decode())
}
