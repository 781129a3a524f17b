package hcl

import (
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

var collections = []string{
	`[]`, `null`, `"a"`, `{ a = "b" }`, `["b", "a", "b", ""]`, `["1", "2"]`, `["true"]`, `[1, "1", 2]`, `[2, 1, 2.0]`, `["a", null, null]`,
	`[["a"], ["b"], ["a"]]`, `["a", ["b"]]`, `[{ a = 1 }, { a = "1" }]`, `true ? null : ["a"]`,
}

func evaluated(t *testing.T, src string, functions map[string]function.Function) (cty.Value, hcl.Diagnostics) {
	t.Helper()
	expr, problems := hclsyntax.ParseExpression([]byte(src), "test", hcl.InitialPos)
	if problems.HasErrors() {
		t.Fatal(problems)
	}
	return expr.Value(&hcl.EvalContext{Functions: functions})
}

func TestTheFasterFunctionsAnswerAsTheLibrarysDo(t *testing.T) {
	library := map[string]function.Function{
		"distinct": stdlib.DistinctFunc, "sort": stdlib.SortFunc, "compact": stdlib.CompactFunc, "join": stdlib.JoinFunc,
		"chunklist": stdlib.ChunklistFunc, "setunion": stdlib.SetUnionFunc, "zipmap": stdlib.ZipmapFunc,
		"tolist": stdlib.MakeToFunc(cty.List(cty.DynamicPseudoType)), "toset": stdlib.MakeToFunc(cty.Set(cty.DynamicPseudoType)),
	}
	for name, f := range library {
		library[name] = bounded(name, f)
	}
	for _, call := range []string{
		`distinct(X)`, `sort(X)`, `compact(X)`, `join(",", ["c"], X)`, `chunklist(X, 2)`, `setunion(X, ["c"], X)`, `zipmap(X, [1, 2])`, `tolist(X)`, `toset(X)`,
	} {
		for _, collection := range collections {
			src := strings.ReplaceAll(call, "X", collection)
			got, gotProblems := evaluated(t, src, functions("", nil))
			want, wantProblems := evaluated(t, src, library)
			if !got.RawEquals(want) || len(gotProblems) > 0 != (len(wantProblems) > 0) || len(gotProblems) > 0 && gotProblems[0].Error() != wantProblems[0].Error() {
				t.Errorf("%s is %#v, %v\nwant %#v, %v", src, got, gotProblems, want, wantProblems)
			}
		}
	}
}

func TestConvertToAnswersAsTheLibraryDoes(t *testing.T) {
	for _, element := range []cty.Type{cty.String, cty.Number, cty.Bool, cty.DynamicPseudoType, cty.List(cty.String)} {
		for _, kind := range []cty.Type{element, cty.List(element), cty.Set(element)} {
			for _, collection := range collections {
				value, _ := evaluated(t, collection, nil)
				got, gotErr := convertTo(value, kind)
				want, wantErr := convert.Convert(value, kind)
				if (gotErr == nil) != (wantErr == nil) || gotErr == nil && !got.RawEquals(want) || gotErr != nil && gotErr.Error() != wantErr.Error() {
					t.Errorf("%s as %#v is %#v, %v\nwant %#v, %v", collection, kind, got, gotErr, want, wantErr)
				}
			}
		}
	}
}
