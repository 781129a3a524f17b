package hcl

import (
	"fmt"
	"net/netip"
	"os"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"pgregory.net/rapid"
)

func TestFunctions(t *testing.T) {
	dir := folderOf(t, map[string]string{"hosts.txt": "\uFEFFa\n"})
	for _, src := range []string{
		`length("né") == 2 && length({ a = 1 }) == 1 && length(toset([1, 1])) == 1`,
		`coalesce(null, "", "a") == "a"`,
		`index(["a", "b"], "b") == 1`,
		`sum([1, 2.5]) == 3.5`,
		`alltrue([]) && !alltrue([true, false]) && anytrue([false, true]) && !anytrue([])`,
		`replace("a.b", ".", "/") == "a/b" && replace("a12", "/(\\d)+/", "$1") == "a2" && replace("a/b", "/", "") == "ab"`,
		`startswith("ab", "a") && !startswith("ab", "b") && endswith("ab", "b") && strcontains("abc", "b")`,
		`base64decode(base64encode("é")) == "é" && startswith(sha256(""), "e3b0c442")`,
		`basename("a/b") == "b" && dirname("a/b") == "a"`,
		`cidrhost("10.0.0.9/24", 5) == "10.0.0.5" && cidrhost("10.0.0.0/24", -1) == "10.0.0.255"`,
		`cidrsubnet("10.0.0.0/16", 8, 7) == "10.0.7.0/24" && cidrsubnet("fd00::/56", 8, 1) == "fd00:0:0:1::/64"`,
		`file("hosts.txt") == "a\n" && fileexists("hosts.txt") && !fileexists("gone")`,
		`try(tonumber("x"), 2) == 2 && !can(regex("a", "b"))`,
		`jsondecode("{\"a\": [1]}").a[0] == 1 && format("%03d", 7) == "007" && length(setproduct([1, 2], [3])) == 2`,
		`lookup({ a = 1 }, "a", 2) == 1 && lookup({}, "b", null) == null && merge({ a = 1 }, null).a == 1 && tostring(null) == null`,
		`"${facts.hostname}.${facts.arch}" == "rack-7.amd64"`,
	} {
		expr, problems := hclsyntax.ParseExpression([]byte(src), "test", hcl.InitialPos)
		if problems.HasErrors() {
			t.Fatal(problems)
		}
		var diags Diagnostics
		if got := newEvaluator(dir, testOptions.Machine, &diags).value(expr); !got.RawEquals(cty.True) {
			t.Errorf("%s is %#v\n%s", src, got, rendered(t, diags))
		}
	}
}

func TestFunctionErrors(t *testing.T) {
	cases := map[string]string{}
	for expr, want := range map[string]string{
		`lookup([], "a", 1)`:               "map or an object",
		`length(1)`:                        "string or a collection",
		`index([1], 2)`:                    "not in the list",
		`sum([1, null])`:                   "must not hold null",
		`base64decode("/w==")`:             "not UTF-8",
		`indent(-1, "a")`:                  "negative",
		`cidrhost("10.0.0.0", 1)`:          "CIDR form",
		`cidrhost("10.0.0.0/24", 256)`:     "too few",
		`cidrhost("10.0.0.0/24", -257)`:    "too few",
		`cidrhost("10.0.0.0/24", 1.5)`:     "whole number",
		`cidrsubnet("10.0.0.0/24", 9, 0)`:  "0 to 8 bits",
		`cidrsubnet("10.0.0.0/24", -1, 0)`: "0 to 8 bits",
		`file("gone")`:                     "no such file",
		`file(".")`:                        "not a regular file",
	} {
		cases["locals { a = "+expr+" }"] = want
	}
	wantErrors(t, cases)
}

func TestCIDRHostStaysInItsSubnet(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		bits := rapid.IntRange(0, 24).Draw(t, "new bits")
		net, host := rapid.Int64Range(0, 1<<bits-1).Draw(t, "net"), rapid.Int64Range(0, 1<<(24-bits)-1).Draw(t, "host")
		subnet, err := cidrSubnetFunc.Call([]cty.Value{cty.StringVal("10.0.0.0/8"), cty.NumberIntVal(int64(bits)), cty.NumberIntVal(net)})
		if err != nil {
			t.Fatal(err)
		}
		n := net<<(24-bits) | host
		want := netip.AddrFrom4([4]byte{10, byte(n >> 16), byte(n >> 8), byte(n)})
		if got, err := cidrHostFunc.Call([]cty.Value{subnet, cty.NumberIntVal(host)}); err != nil || got.AsString() != want.String() {
			t.Fatalf("got %#v, %v; want %s", got, err, want)
		}
	})
}

func TestEveryFunctionIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../docs/config.md")
	if err != nil {
		t.Fatal(err)
	}
	for name := range functions("/", nil) {
		if !strings.Contains(string(page), fmt.Sprintf("`%s`", name)) {
			t.Errorf("docs/config.md lacks %s", name)
		}
	}
}
