package hcl

import (
	"encoding/base64"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

func textParams(names ...string) []function.Parameter {
	params := make([]function.Parameter, len(names))
	for i, name := range names {
		params[i] = function.Parameter{Name: name, Type: cty.String}
	}
	return params
}

func textFunction(f func(string) (string, error)) function.Function {
	return newFunction(cty.String, textParams("text"), func(args []cty.Value) (cty.Value, error) {
		text, err := f(args[0].AsString())
		if err == nil && !utf8.ValidString(text) {
			err = errors.New("the result is not UTF-8 text")
		}
		return cty.StringVal(text), err
	})
}

func textMapping(f func(string) string) function.Function {
	return textFunction(func(text string) (string, error) { return f(text), nil })
}

func textPredicate(f func(text, part string) bool) function.Function {
	return newFunction(cty.Bool, textParams("text", "part"), func(args []cty.Value) (cty.Value, error) {
		return cty.BoolVal(f(args[0].AsString(), args[1].AsString())), nil
	})
}

func base64Decode(text string) (string, error) {
	decoded, err := base64.StdEncoding.DecodeString(text)
	return string(decoded), err
}

// replaceFunc takes a search between slashes for a regular expression, as Terraform does.
var replaceFunc = newFunction(cty.String, textParams("text", "search", "replacement"), func(args []cty.Value) (cty.Value, error) {
	if search := args[1].AsString(); len(search) > 1 && strings.HasPrefix(search, "/") && strings.HasSuffix(search, "/") {
		return stdlib.RegexReplace(args[0], cty.StringVal(search[1:len(search)-1]), args[2])
	}
	return stdlib.Replace(args[0], args[1], args[2])
})
