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

	maxModels  = 8
	maxUnknown = 8
	maxWord    = 4 << 10 // of a key, a type or a model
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
	if w.peek(); w.at != len(data) {
		return Summary{}, errors.New("the body goes on after its JSON object")
	}
	if w.objection != nil {
		return Summary{}, w.objection
	}
	return w.summary, nil
}

// walker returns what makes a body unreadable as an error. A broken rule is only
// noted, because what comes later may show that it stood in the client's own data.
type walker struct {
	scanner
	keys      [][]byte // of every object that is open
	objection error
	summary   Summary
}

func (w *walker) note(objection error) { w.objection = cmp.Or(w.objection, objection) }

// seen is what rules ask of a value.
type seen struct {
	text  quoted // nil unless it is a string
	null  bool
	empty bool // null or []
}

func (w *walker) value(r role, depth int) (seen, error) {
	switch first := w.peek(); {
	case (first == '{' || first == '[') && depth > MaxDepth:
		return seen{}, fmt.Errorf("the body nests deeper than %d levels", MaxDepth)
	case first == '{':
		return seen{}, w.members(r, depth)
	case first == '[':
		return w.elements(r, depth)
	case first == '"':
		text, err := w.str()
		if err == nil && r == fallback {
			w.noteModel(seen{text: text}.word())
		}
		if r == tool && depth <= 3 {
			w.note(errors.New("a tool must be an object")) // a bare name could only be one of the provider's
		}
		return seen{text: text}, err
	default:
		return seen{null: first == 'n', empty: first == 'n'}, w.atom()
	}
}

func (w *walker) elements(r role, depth int) (seen, error) {
	w.take('[')
	if w.take(']') {
		return seen{empty: true}, nil
	}
	for more := true; more; more = w.take(',') {
		if _, err := w.value(r, depth+1); err != nil {
			return seen{}, err
		}
	}
	if !w.take(']') {
		return seen{}, w.malformed()
	}
	return seen{}, nil
}

// openObject is what is known of an object so far.
type openObject struct {
	role role
	kind string // its "type"
	held []heldBack
}

// heldBack is what was found under a key that may hold the client's own data.
type heldBack struct {
	key       string
	objection error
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
		w.note(vetType(r, o.kind))
	}
	if r == fallback && !slices.ContainsFunc(own, func(key []byte) bool { return string(key) == "model" }) {
		w.noteModel(notAName) // the provider would pick one
	}
	for _, held := range o.held {
		if r != request && holdsData(o.kind, held.key) {
			continue
		}
		w.note(held.objection)
		for _, model := range held.models {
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
	if len(w.keys) >= MaxKeys || len(name) > maxWord {
		return fmt.Errorf("an object has more than %d keys, or a key of more than %d bytes", MaxKeys, maxWord)
	}
	key := name.decode()
	w.keys = append(w.keys, key)
	objection, models := w.objection, len(w.summary.OtherModels)
	value, err := w.value(roleOf(o.role, key), depth+1)
	if err != nil || o.role == opaque {
		return err
	}
	mayBeData := string(key) == "input" || string(key) == "schema"
	if mayBeData && objection == nil && (w.objection != nil || len(w.summary.OtherModels) > models) {
		o.held = append(o.held, heldBack{string(key), w.objection, slices.Clone(w.summary.OtherModels[models:])})
		w.objection, w.summary.OtherModels = nil, w.summary.OtherModels[:models]
	}
	w.judge(o, key, value)
	return nil
}

func (w *walker) judge(o *openObject, key []byte, value seen) {
	w.note(vetSpelling(key))
	if !value.empty {
		w.note(vetPresence(key))
	}
	switch {
	case string(key) == "type" && !value.null:
		o.kind = value.word()
	case string(key) == "model" && o.role == request:
		w.summary.Model = value.word()
	case string(key) == "model" && (o.role == fallback || !value.null):
		w.noteModel(value.word())
	}
	if o.role == request && !isKnownField(key) && len(w.summary.UnknownFields) < maxUnknown {
		w.summary.UnknownFields = append(w.summary.UnknownFields, string(key))
	}
}

// noteModel takes a model from wherever it stands, since the API keeps gaining places for one.
func (w *walker) noteModel(model string) {
	switch {
	case slices.Contains(w.summary.OtherModels, model):
	case len(w.summary.OtherModels) == maxModels:
		w.note(fmt.Errorf("the body names more than %d other models", maxModels))
	default:
		w.summary.OtherModels = append(w.summary.OtherModels, model)
	}
}

const notAName = "(not a name)"

// word gives a short string's value. Anything else gives a word that is on no list of what is allowed.
func (s seen) word() string {
	if len(s.text) <= len(`""`) || len(s.text) > maxWord {
		return notAName
	}
	return string(s.text.decode())
}
