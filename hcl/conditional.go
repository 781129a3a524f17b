package hcl

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// alignBranches makes a conditional between lists of strings convert both to list(string) first. HCL would reach the
// same type by itself, but in quadratic time, since it compares the type of each element with that of every other.
func alignBranches(conditional *hclsyntax.ConditionalExpr) {
	second := &falseBranch{ParenthesesExpr: parenthesised(conditional.FalseResult)}
	conditional.TrueResult = trueBranch{parenthesised(conditional.TrueResult), second}
	conditional.FalseResult = second
}

// trueBranch evaluates both branches, since HCL asks for this one and straight afterwards for the other.
type trueBranch struct {
	*hclsyntax.ParenthesesExpr
	other *falseBranch
}

type falseBranch struct {
	*hclsyntax.ParenthesesExpr
	value    cty.Value
	problems hcl.Diagnostics
}

func (t trueBranch) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	value, problems := t.Expression.Value(ctx)
	f := t.other
	f.value, f.problems = f.Expression.Value(ctx)
	if !value.Type().Equals(f.value.Type()) { // tuples of one type stay tuples
		a, aIsList := asStringList(value)
		b, bIsList := asStringList(f.value)
		if aIsList && bIsList {
			value, f.value = a, b
		}
	}
	return value, problems
}

func (f *falseBranch) Value(*hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	return f.value, f.problems
}
