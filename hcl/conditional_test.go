package hcl

import (
	"fmt"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"pgregory.net/rapid"
)

var branches = append([]string{
	`["a"]`, `["c", "d"]`, `tolist(["a"])`, `tolist([])`, `tolist([1])`, `toset(["a", "b"])`, `[tostring(null)]`,
	`nothing`, `unknown`, `[unknown, "a"]`, `[unknownText]`, `missing`, `["a", missing]`, `[x]`,
}, collections...)

func conditional(t *rapid.T, depth int) string {
	branch := func() string {
		if depth > 0 && rapid.IntRange(0, 3).Draw(t, "nest") == 0 {
			return conditional(t, depth-1)
		}
		return rapid.SampledFrom(branches).Draw(t, "branch")
	}
	condition := rapid.SampledFrom([]string{`true`, `false`, `x == "a"`, `"true"`, `null`, `1`, `unknown`}).Draw(t, "condition")
	return fmt.Sprintf("(%s ? (%s) : (%s))", condition, branch(), branch())
}

// unrefined drops the bounds on an unknown value's length, which HCL works out between lists alone. sbx keeps no unknown value.
func unrefined(value cty.Value) cty.Value {
	if value.IsWhollyKnown() {
		return value
	}
	return cty.UnknownVal(value.Type())
}

func checkConditional(t interface{ Fatalf(string, ...any) }, src string) {
	ctx := &hcl.EvalContext{Functions: functions("", nil), Variables: map[string]cty.Value{
		"nothing": cty.NullVal(cty.List(cty.String)), "unknown": cty.DynamicVal, "unknownText": cty.UnknownVal(cty.String),
	}}
	// The loop evaluates one node more than once.
	src = `[for x in ["a", "b"] : ` + src + `]`
	plain, bad := hclsyntax.ParseExpression([]byte(src), "test", hcl.InitialPos)
	if bad.HasErrors() {
		t.Fatalf("%s: %v", src, bad)
	}
	rewritten, _ := hclsyntax.ParseExpression([]byte(src), "test", hcl.InitialPos)
	(&evaluator{diags: &Diagnostics{}}).rewrite(rewritten)
	got, gotProblems := rewritten.Value(ctx)
	want, wantProblems := plain.Value(ctx)
	if !unrefined(got).RawEquals(unrefined(want)) || fmt.Sprint(gotProblems.Errs()) != fmt.Sprint(wantProblems.Errs()) || len(rewritten.Variables()) != len(plain.Variables()) {
		t.Fatalf("%s is %#v, %v\nwant %#v, %v", src, got, gotProblems, want, wantProblems)
	}
}

func TestAConditionalAnswersAsTheLibrarysDoes(t *testing.T) {
	for _, a := range branches {
		for _, b := range branches {
			checkConditional(t, fmt.Sprintf(`x == "a" ? (%s) : (%s)`, a, b))
		}
	}
	rapid.Check(t, func(t *rapid.T) { checkConditional(t, conditional(t, 2)) })
}

func TestHCLIsHandedListsToChooseBetween(t *testing.T) {
	expr, _ := hclsyntax.ParseExpression([]byte(`true ? ["a", "b"] : []`), "test", hcl.InitialPos)
	(&evaluator{diags: &Diagnostics{}}).rewrite(expr)
	if got, _ := expr.(*hclsyntax.ConditionalExpr).TrueResult.Value(nil); !got.Type().IsListType() {
		t.Errorf("got %#v, which takes time with the square of its length", got)
	}
}
