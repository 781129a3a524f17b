package hcl

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"sbx/internal/config"
)

// These bounds turn a runaway expression into an error. They are there to catch mistakes, since a config is trusted
// input.
const (
	maxValueSize  = 4 * config.MiB
	elementSize   = 32 // what each value counts for, beside its text
	maxExponent   = 1024
	maxIterations = 100_000
)

var (
	errTooLarge = fmt.Errorf("a value may take %s, nest %d deep and hold numbers within 2^%d: compute less", maxValueSize, maxNesting, maxExponent)
	wideVerb    = regexp.MustCompile(`%[-+# 0]*(\d*\.)?\d{5}`)
)

func withinBounds(value cty.Value) bool {
	room := int(maxValueSize)
	return cty.Walk(value, func(path cty.Path, v cty.Value) (bool, error) {
		room -= elementSize
		if v.IsKnown() && !v.IsNull() {
			switch v.Type() {
			case cty.String:
				room -= len(v.AsString())
			case cty.Number:
				if exponent := v.AsBigFloat().MantExp(nil); max(exponent, -exponent) > maxExponent {
					return false, errTooLarge
				}
			}
		}
		if room < 0 || len(path) > maxNesting {
			return false, errTooLarge
		}
		return true, nil
	}) == nil
}

// bounded refuses a call whose result is too large, beforehand where the arguments show it.
func bounded(name string, f function.Function) function.Function {
	return function.New(&function.Spec{
		Params:   f.Params(),
		VarParam: f.VarParam(),
		Type:     function.StaticReturnType(cty.DynamicPseudoType),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			if !cty.TupleVal(args).IsWhollyKnown() {
				return cty.DynamicVal, nil
			}
			if err := checkCall(name, args); err != nil {
				return cty.NilVal, err
			}
			result, err := f.Call(args)
			if err == nil && !withinBounds(result) {
				err = errTooLarge
			}
			return result, err
		},
	})
}

func checkCall(name string, args []cty.Value) error {
	size := 0.0
	switch name {
	case "format", "formatlist":
		if wideVerb.MatchString(args[0].AsString()) {
			return errTooLarge
		}
	case "indent":
		spaces, _ := args[0].AsBigFloat().Float64()
		if spaces < 0 {
			return function.NewArgErrorf(0, "must not be negative")
		}
		size = spaces * float64(1+strings.Count(args[1].AsString(), "\n"))
	case "setproduct":
		size = elementSize
		for _, set := range args {
			if set.CanIterateElements() {
				size *= float64(set.LengthInt())
			}
		}
	case "jsondecode": // encoding/json limits nesting, and cty's decoder does not
		return json.Unmarshal([]byte(args[0].AsString()), new(json.RawMessage))
	}
	if size > float64(maxValueSize) {
		return errTooLarge
	}
	return nil
}

// meteredCollection counts the iterations of a for expression against a budget that all of them share.
type meteredCollection struct {
	*hclsyntax.ParenthesesExpr
	iterations *int
}

func (m meteredCollection) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	value, problems := m.Expression.Value(ctx)
	if value.IsKnown() && !value.IsNull() && value.CanIterateElements() {
		*m.iterations += value.LengthInt()
	}
	if *m.iterations > maxIterations {
		return cty.DynamicVal, problems.Append(&hcl.Diagnostic{
			Severity: hcl.DiagError, Subject: &m.SrcRange, Summary: "Too much looping",
			Detail: fmt.Sprintf("A config's for expressions may take %d turns in all. Loop over less.", maxIterations),
		})
	}
	return value, problems
}
