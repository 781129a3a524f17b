package hcl

import (
	"path/filepath"
	"strings"
	"testing"

	"sbx/internal/config"
)

func TestVariablePrecedence(t *testing.T) {
	dir := folderOf(t, map[string]string{
		"a.hcl":  `kata { vcpus = var.n }`,
		"b.hcl":  "variable \"n\" {\ndefault = 1\nnullable = false\n}",
		"2.vars": "\uFEFFn = 2\r\n", "3.json": `{"n": 3}`, "null.vars": "n = null",
	})
	for _, c := range []struct {
		files, vars []string
		want        int
	}{
		{nil, nil, 1},
		{[]string{"null.vars"}, nil, 1},
		{[]string{"3.json", "2.vars"}, nil, 2},
		{[]string{"2.vars", "3.json"}, nil, 3},
		{[]string{"2.vars"}, []string{"n=9", "n=4"}, 4},
	} {
		opts := Options{Vars: c.vars}
		for _, name := range c.files {
			opts.VarFiles = append(opts.VarFiles, filepath.Join(dir, name))
		}
		got, diags := Load(dir, opts)
		wantSilence(t, diags)
		if got.Kata.VCPUs != c.want {
			t.Errorf("%+v: got %d", c, got.Kata.VCPUs)
		}
	}
}

func TestVarFileProblems(t *testing.T) {
	dir := folderOf(t, map[string]string{"a.hcl": `variable "site" { default = 1 }`, "typo.vars": "sit = 2"})
	_, diags := Load(dir, Options{VarFiles: []string{filepath.Join(dir, "typo.vars")}})
	if diags.HasErrors() || !strings.Contains(rendered(t, diags), `Did you mean "site"?`) {
		t.Error(rendered(t, diags))
	}
	_, diags = Load(dir, Options{VarFiles: []string{filepath.Join(dir, "gone.vars")}})
	wantOneError(t, diags, "gone.vars")
}

const typedVariables = `
variable "count" {
  type    = number
  default = 1
  validation {
    condition     = var.count <= local.most
    error_message = "At most ${local.most}."
  }
}
variable "vm" {
  type    = object({ memory = optional(string, "1g"), cpus = number })
  default = { cpus = 1 }
}
locals {
  most = local.cpus / 2
  cpus = facts.cpus
}
kata {
  vcpus  = var.vm.cpus
  memory = var["vm"].memory
}
agents {
  concurrent = var.count
  memory     = "${facts.memory / 3}MiB"
}
`

func TestTypedVariables(t *testing.T) {
	got, diags := loadText(t, typedVariables, "count=4", "vm={cpus = 3}")
	wantSilence(t, diags)
	if got.Kata != (config.Kata{VCPUs: 3, Memory: config.GiB}) || got.Agents != (config.Agents{Concurrent: 4, Memory: 5461 * config.MiB}) {
		t.Errorf("got %+v", got)
	}
	for assignment, want := range map[string]string{
		"count=5":                       "At most 4.",
		"count=many":                    "has the type number",
		"count=1e99999999":              "compute less",
		"count":                         "NAME=VALUE",
		"cont=1":                        `Did you mean "count"?`,
		"vm={}":                         `"cpus" is required`,
		"vm={cpus = 1":                  "Unterminated",
		"vm=" + strings.Repeat("[", 65): "Nested too deeply",
	} {
		_, diags := loadText(t, typedVariables, assignment)
		wantOneError(t, diags, want)
	}
}

func TestEvaluationErrors(t *testing.T) {
	wantErrors(t, map[string]string{
		"variable \"a\" {}\nkata { vcpus = var.a }":                                                  "--var a=VALUE",
		`variable "a b" { default = 1 }`:                                                             "Invalid variable name",
		"variable \"a\" {\ndefault = 1\nsensitive = true\n}":                                         "sbx credential set",
		"variable \"a\" {\ndefault = 1\nnullable = 3\n}":                                             "true or false",
		"variable \"a\" {\ndefault = null\nnullable = false\n}":                                      "not nullable",
		"variable \"a\" {\ndefault = 1\ntype = text\n}":                                              "Invalid type",
		"variable \"a\" { default = local.b }\nlocals { b = 1 }":                                     "only facts and functions",
		"variable \"a\" {\ndefault = 1\nvalidation {\ncondition = null\nerror_message = \"m\"\n}\n}": "needs condition",
		"locals {\na = local.b\nb = local.a\n}\nkata { vcpus = local.a }":                            "local.a -> local.b -> local.a",
		"locals {\nsize = 1\nb = local.sise\n}":                                                      `Did you mean "size"?`,
		`locals { a = setproduct(var.b, [1]) }`:                                                      "Declare it",
		`kata { vcpus = "1e99999999" }`:                                                              "whole number",
		`locals { a = var.b }`:                                                                       "Declare it",
		`locals { a = facts.cpu }`:                                                                   `Did you mean "cpus"?`,
		`locals { a = keys(var) }`:                                                                   "var.NAME",
		`locals { a = [for n in [1, 2] : upper(n, n)] }`:                                             "Too many function arguments",
		`kata { memory = tostring(contains([1], null)) }`:                                            "given null",
	})
}
