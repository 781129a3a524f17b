package hcl

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

// declareLocals evaluates every local, so that an unused one cannot hide a mistake.
func (e *evaluator) declareLocals(blocks hcl.Blocks) {
	for _, b := range blocks {
		attrs, problems := b.Body.JustAttributes()
		e.diags.add(problems...)
		for name, attr := range attrs {
			if earlier, ok := e.locals[name]; ok {
				e.diags.fail(&attr.NameRange, "Duplicate local", "local.%s is also set at %s line %d. Rename or remove one.",
					name, earlier.Range.Filename, earlier.Range.Start.Line)
				continue
			}
			e.locals[name] = attr
		}
	}
	for _, name := range slices.Sorted(maps.Keys(e.locals)) {
		e.lookUp("local", name, e.locals[name].NameRange)
	}
}

func (e *evaluator) resolveLocal(name string, at hcl.Range) cty.Value {
	if start := slices.Index(e.resolving, name); start >= 0 {
		e.diags.fail(&at, "Cycle in locals", "local.%s -> local.%s. Make one of them independent of the others.",
			strings.Join(e.resolving[start:], " -> local."), name)
		return cty.DynamicVal
	}
	e.resolving = append(e.resolving, name)
	value := e.value(e.locals[name].Expr)
	e.resolving = e.resolving[:len(e.resolving)-1]
	e.values["local"][name] = value
	return value
}
