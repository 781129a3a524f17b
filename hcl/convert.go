package hcl

import (
	"slices"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

func isListOrSet(kind cty.Type) bool { return kind.IsListType() || kind.IsSetType() }

// asStringList gives a list(string) as it is, and makes one of a [...] that holds only strings.
func asStringList(value cty.Value) (cty.Value, bool) {
	kind := value.Type()
	switch {
	case !kind.IsTupleType() || !value.IsKnown() || value.IsNull():
		return value, kind.Equals(cty.List(cty.String))
	case kind.Length() == 0:
		return cty.ListValEmpty(cty.String), true
	case slices.ContainsFunc(kind.TupleElementTypes(), func(element cty.Type) bool { return element != cty.String }):
		return value, false
	}
	return cty.ListVal(value.AsValueSlice()), true
}

// convertTo is convert.Convert with a fast path for a tuple of strings. convert.Convert takes quadratic time to make a
// list or a set of a tuple.
func convertTo(value cty.Value, kind cty.Type) (cty.Value, error) {
	if isListOrSet(kind) && !value.Type().Equals(cty.EmptyTuple) { // [] becomes a list of anything
		if list, ok := asStringList(value); ok {
			// A failure is left to the tuple, whose error names the element.
			if converted, err := convert.Convert(list, kind); err == nil {
				return converted, nil
			}
		}
	}
	return convert.Convert(value, kind)
}

// withFastConversion wraps f so that convertTo makes its list and set arguments, and HCL's slower conversion does not.
func withFastConversion(f function.Function) function.Function {
	loosen := func(param function.Parameter) function.Parameter {
		if isListOrSet(param.Type) {
			param.Type, param.AllowDynamicType = cty.DynamicPseudoType, true
		}
		return param
	}
	params := f.Params()
	spec := function.Spec{Type: function.StaticReturnType(cty.DynamicPseudoType)}
	for _, param := range params {
		spec.Params = append(spec.Params, loosen(param))
	}
	if rest := f.VarParam(); rest != nil {
		params = append(params, *rest)
		spec.VarParam = new(loosen(*rest))
	}
	if !slices.ContainsFunc(params, func(param function.Parameter) bool { return isListOrSet(param.Type) }) {
		return f
	}
	spec.Impl = func(args []cty.Value, _ cty.Type) (_ cty.Value, err error) {
		args = slices.Clone(args)
		for i := range args {
			if args[i], err = convertTo(args[i], params[min(i, len(params)-1)].Type); err != nil {
				return cty.NilVal, function.NewArgError(i, err)
			}
		}
		return f.Call(args)
	}
	return function.New(&spec)
}

// toCollection is tolist or toset.
func toCollection(kind cty.Type) function.Function {
	to := stdlib.MakeToFunc(kind)
	return newFunction(cty.DynamicPseudoType, to.Params(), func(args []cty.Value) (cty.Value, error) {
		if converted, err := convertTo(args[0], kind); err == nil {
			return converted, nil
		}
		return to.Call(args) // for its error
	})
}
