package hcl

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/gocty"
)

// elements hands each element of a list to read, and points each error at its element.
// It reports whether the attribute is a list; form says what it should look like.
func (b *block) elements(name, form string, read func(position int, element cty.Value) error) bool {
	value, ok := b.value(name)
	if !ok {
		return false
	}
	if kind := value.Type(); !kind.IsTupleType() && !kind.IsListType() && !kind.IsSetType() {
		b.refuse(name, "this is a %s: write a list of %s", kind.FriendlyName(), form)
		return false
	}
	written, _ := hcl.ExprList(b.Attributes[name].Expr) // none if the list is computed
	for i, element := range value.AsValueSlice() {
		at := b.rangeOf(name)
		if i < len(written) {
			at = written[i].Range().Ptr()
		}
		if err := read(i+1, element); err != nil {
			b.refuseEntry(name, at, err)
		}
	}
	return true
}

func (b *block) refuseEntry(name string, at *hcl.Range, err error) {
	b.failed[name] = true
	b.eval.diags.fail(at, "Invalid entry in "+b.header.Type+"."+name, "%s.", err)
}

// list reads a list of strings through parse, without the space around each.
func (b *block) list(name string, parse func(string) (string, error)) []string {
	return b.exactList(name, func(text string) (string, error) { return parse(strings.TrimSpace(text)) })
}

func (b *block) exactList(name string, parse func(string) (string, error)) []string {
	items := []string{}
	isList := b.elements(name, `strings, as in ["a", "b"]`, func(position int, element cty.Value) error {
		if element.IsNull() || element.Type() != cty.String {
			return fmt.Errorf("entry %d must be a string: write it in quotes, or flatten() a list of lists", position)
		}
		item, err := parse(element.AsString())
		if err == nil {
			items = append(items, item)
		}
		return err
	})
	if !isList {
		return nil
	}
	return items
}

// table reads a map of strings, without the entries that are null. It is nil if none is left.
func (b *block) table(name string, parseKey, parseValue func(string) (string, error)) map[string]string {
	value, ok := b.value(name)
	if !ok {
		return nil
	}
	if kind := value.Type(); !kind.IsObjectType() && !kind.IsMapType() {
		b.refuse(name, `this is a %s: write a map, as in { "a" = "b" }`, kind.FriendlyName())
		return nil
	}
	places := b.keyRanges(name)
	entries := map[string]string{}
	for written, element := range value.Elements() {
		if element.IsNull() {
			continue
		}
		key, err := parseKey(written.AsString())
		if _, taken := entries[key]; taken && err == nil {
			err = errRepeated(key)
		}
		if err == nil && element.Type() != cty.String {
			err = fmt.Errorf("the value of %q must be a string: write it in quotes", key)
		}
		if err == nil {
			entries[key], err = parseValue(element.AsString())
		}
		if err != nil {
			b.refuseEntry(name, cmp.Or(places[written.AsString()], b.rangeOf(name)), err)
		}
	}
	if len(entries) == 0 {
		return nil
	}
	return entries
}

// keyRanges finds the keys that are written out, and refuses a repeat, of which HCL would silently keep the last.
func (b *block) keyRanges(name string) map[string]*hcl.Range {
	places := map[string]*hcl.Range{}
	pairs, _ := hcl.ExprMap(b.Attributes[name].Expr) // none if the map is computed
	for _, pair := range pairs {
		key, problems := pair.Key.Value(nil)
		if problems.HasErrors() || key.IsNull() || key.Type() != cty.String {
			continue
		}
		if places[key.AsString()] != nil {
			b.refuseEntry(name, pair.Key.Range().Ptr(), errRepeated(key.AsString()))
		}
		places[key.AsString()] = pair.Key.Range().Ptr()
	}
	return places
}

func errRepeated(key string) error { return fmt.Errorf("%q is given twice: remove one", key) }

// wholeNumber converts a value to a whole number from 1 to most, and reports false if it is not one.
func wholeNumber(value cty.Value, most int) (n int, ok bool) {
	value, err := convert.Convert(value, cty.Number)
	if err == nil {
		err = gocty.FromCtyValue(value, &n)
	}
	if err != nil || n < 1 || n > most {
		return 0, false
	}
	return n, true
}
