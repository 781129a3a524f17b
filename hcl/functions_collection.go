package hcl

import (
	"errors"
	"slices"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

// cty lacks these, or has functions of the same names that differ from Terraform's.
var (
	lengthFunc = newFunction(cty.Number, []function.Parameter{{Name: "value", Type: cty.DynamicPseudoType}},
		func(args []cty.Value) (cty.Value, error) {
			switch value := args[0]; {
			case value.Type() == cty.String:
				return stdlib.Strlen(value)
			case value.CanIterateElements():
				return value.Length(), nil
			}
			return cty.NilVal, function.NewArgErrorf(0, "must be a string or a collection")
		})

	indexFunc = newFunction(cty.Number,
		[]function.Parameter{{Name: "list", Type: cty.List(cty.DynamicPseudoType)}, {Name: "value", Type: cty.DynamicPseudoType}},
		func(args []cty.Value) (cty.Value, error) {
			if i := slices.IndexFunc(args[0].AsValueSlice(), args[1].RawEquals); i >= 0 {
				return cty.NumberIntVal(int64(i)), nil
			}
			return cty.NilVal, errors.New("the value is not in the list")
		})

	lookupFunc = newFunction(cty.DynamicPseudoType,
		[]function.Parameter{
			{Name: "map", Type: cty.DynamicPseudoType},
			{Name: "key", Type: cty.String},
			{Name: "default", Type: cty.DynamicPseudoType, AllowNull: true, AllowDynamicType: true},
		},
		func(args []cty.Value) (cty.Value, error) {
			if kind := args[0].Type(); !kind.IsMapType() && !kind.IsObjectType() {
				return cty.NilVal, function.NewArgErrorf(0, "must be a map or an object")
			}
			if value, ok := args[0].AsValueMap()[args[1].AsString()]; ok {
				return value, nil
			}
			return args[2], nil
		})

	// cty's own distinct compares every pair, which takes minutes for a long allowlist.
	distinctFunc = newFunction(cty.DynamicPseudoType, stdlib.DistinctFunc.Params(), func(args []cty.Value) (cty.Value, error) {
		if args[0].LengthInt() == 0 {
			return args[0], nil
		}
		seen := cty.NewValueSet(args[0].Type().ElementType())
		return cty.ListVal(slices.DeleteFunc(args[0].AsValueSlice(), func(element cty.Value) bool {
			isRepeat := seen.Has(element)
			seen.Add(element)
			return isRepeat
		})), nil
	})

	coalesceFunc = function.New(&function.Spec{
		VarParam: stdlib.CoalesceFunc.VarParam(),
		Type:     stdlib.CoalesceFunc.ReturnTypeForValues,
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			args = slices.Clone(args)
			for i, arg := range args {
				if arg.RawEquals(cty.StringVal("")) {
					args[i] = cty.NullVal(cty.String)
				}
			}
			return stdlib.Coalesce(args...)
		},
	})
)

// fold makes a function that combines a list of values of start's type.
func fold(start cty.Value, combine func(a, b cty.Value) cty.Value) function.Function {
	return newFunction(start.Type(), []function.Parameter{{Name: "list", Type: cty.List(start.Type())}},
		func(args []cty.Value) (cty.Value, error) {
			result := start
			for _, element := range args[0].AsValueSlice() {
				if element.IsNull() {
					return cty.NilVal, function.NewArgErrorf(0, "must not hold null")
				}
				result = combine(result, element)
			}
			return result, nil
		})
}
