package hcl

import (
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"sbx/internal/config"
)

// block reads a block's attributes as Go values. Each reader reports a bad
// value and returns zero for it, as it does for one that is left out or null.
type block struct {
	*hcl.BodyContent
	header *hcl.Block
	eval   *evaluator
	values map[string]cty.Value
	failed map[string]bool // attributes that have had their error
}

func optional(names ...string) []hcl.AttributeSchema {
	schema := make([]hcl.AttributeSchema, len(names))
	for i, name := range names {
		schema[i].Name = name
	}
	return schema
}

func (e *evaluator) openBlock(source *hcl.Block, schema *hcl.BodySchema) *block {
	content, problems := source.Body.Content(schema)
	e.diags.add(problems...)
	return &block{BodyContent: content, header: source, eval: e, values: map[string]cty.Value{}, failed: map[string]bool{}}
}

func (e *evaluator) openFlatBlock(source *hcl.Block, attributes ...string) *block {
	return e.openBlock(source, &hcl.BodySchema{Attributes: optional(attributes...)})
}

// value evaluates an attribute once. It reports false if the attribute is unset, null or has failed.
func (b *block) value(name string) (cty.Value, bool) {
	value, evaluated := b.values[name]
	if !evaluated {
		value = cty.NullVal(cty.DynamicPseudoType)
		if attr := b.Attributes[name]; attr != nil {
			value = b.eval.value(attr.Expr)
		}
		b.values[name] = value
		b.failed[name] = b.failed[name] || !value.IsKnown()
	}
	return value, value.IsKnown() && !value.IsNull()
}

// has reports whether an attribute is set, even to an invalid value.
func (b *block) has(name string) bool {
	value, _ := b.value(name)
	return !value.IsNull()
}

// rangeOf is an attribute's expression, or the block's header if it has no such attribute.
func (b *block) rangeOf(name string) *hcl.Range {
	if attr := b.Attributes[name]; attr != nil {
		return attr.Expr.Range().Ptr()
	}
	return &b.header.DefRange
}

// refuse reports an error for an attribute. It reports only the first, because later ones follow from it.
func (b *block) refuse(name, format string, args ...any) {
	if b.failed[name] {
		return
	}
	b.failed[name] = true
	verdict := "Invalid "
	if !b.has(name) {
		verdict = "Missing "
	}
	detail := strings.TrimSuffix(fmt.Sprintf(format, args...), ".")
	b.eval.diags.fail(b.rangeOf(name), verdict+b.header.Type+"."+name, "%s.", detail)
}

func (b *block) require(names ...string) {
	for _, name := range names {
		if !b.has(name) {
			b.refuse(name, "a %s block needs %s: set it", b.header.Type, name)
		}
	}
}

// text reads a string attribute. It refuses a number, because conversion would turn 26.10 into "26.1" and 2027-06-30
// into "1991".
func (b *block) text(name string) string {
	value, ok := b.value(name)
	if !ok {
		return ""
	}
	if value.Type() != cty.String {
		b.refuse(name, "this must be a string, not a %s: write it in quotes", value.Type().FriendlyName())
		return ""
	}
	return strings.TrimSpace(value.AsString())
}

// parsed reads a string attribute through parse.
func parsed[T any](b *block, name string, parse func(string) (T, error)) (zero T) {
	text := b.text(name)
	if !b.has(name) || b.failed[name] {
		return zero
	}
	if text == "" {
		b.refuse(name, "this is empty: give it a value, or null to leave it out")
		return zero
	}
	result, err := parse(text)
	if err != nil {
		b.refuse(name, "%s", err)
		return zero
	}
	return result
}

func (b *block) path(name string) string {
	return parsed(b, name, func(text string) (string, error) { return absolutePath(b.eval.dir, text) })
}

// size reads a size, and refuses one below least. It rounds down to a whole MiB, so that a size may be computed by
// division.
func (b *block) size(name string, least config.Size) config.Size {
	if value, ok := b.value(name); ok && value.Type() == cty.Number {
		b.values[name] = cty.StringVal(value.AsBigFloat().Text('f', -1)) // ParseSize asks for the unit
	}
	return parsed(b, name, func(text string) (config.Size, error) {
		size, err := config.ParseSize(text)
		if err == nil && size < least {
			err = fmt.Errorf("%q is too small: check the unit, and write at least %s", text, least)
		}
		return size - size%config.MiB, err
	})
}

// count reads a whole number from 1 to most.
func (b *block) count(name string, most int) int {
	value, ok := b.value(name)
	if !ok {
		return 0
	}
	n, ok := wholeNumber(value, most)
	if !ok {
		b.refuse(name, "write a whole number from 1 to %d", most)
	}
	return n
}

func (b *block) flag(name string, otherwise bool) bool {
	value, ok := b.value(name)
	if !ok {
		return otherwise
	}
	value, err := convert.Convert(value, cty.Bool)
	if err != nil {
		b.refuse(name, "this must be true or false")
		return otherwise
	}
	return value.True()
}

func (b *block) duration(name string, least time.Duration) time.Duration {
	if value, ok := b.value(name); ok && value.Type() == cty.Number {
		b.refuse(name, `a duration needs a unit: write it in quotes, as in "90s", "2h" or "30d"`)
	}
	return parsed(b, name, func(text string) (time.Duration, error) {
		duration, err := config.ParseDuration(text)
		if err == nil && duration < least {
			err = fmt.Errorf("%q is too short: check the unit, and write at least %s", text, config.Duration(least))
		}
		return duration, err
	})
}
