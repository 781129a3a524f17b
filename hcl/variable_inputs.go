package hcl

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"
)

func assignVarFile(file string, variables map[string]*variable, diags *Diagnostics) {
	if len(variables) == 0 {
		diags.fail(nil, "Unknown variable", "--var-file %s has nothing to set: the config declares no variable. Name the right config with -c.", file)
		return
	}
	parser := nativeSyntax
	if strings.EqualFold(filepath.Ext(file), ".json") {
		parser = json.Parse
	}
	body := parseFile(file, parser, diags)
	if body == nil {
		return
	}
	attrs, problems := body.JustAttributes()
	diags.add(problems...)
	for name, attr := range attrs {
		if v := variables[name]; v != nil {
			v.given = attr.Expr
		} else { // a warning, as in Terraform: one file may serve several configs
			diags.warn(&attr.NameRange, "Unknown variable", undeclared(name, variables))
		}
	}
}

func assignVar(assignment string, variables map[string]*variable, diags *Diagnostics) {
	name, text, ok := strings.Cut(assignment, "=")
	if !ok {
		diags.fail(nil, "Invalid --var", "%q has no equals sign. Write --var NAME=VALUE.", assignment)
		return
	}
	name = strings.TrimSpace(name)
	v := variables[name]
	if v == nil {
		diags.fail(nil, "Unknown variable", "--var %s: %s", name, undeclared(name, variables))
		return
	}
	source := "<--var " + name + ">"
	whole := hcl.Range{Filename: source, Start: hcl.InitialPos, End: hcl.Pos{Line: 1, Column: 1 + len(text), Byte: len(text)}}
	if v.takesText {
		diags.addSource(source, []byte(text))
		v.given = hcl.StaticExpr(cty.StringVal(text), whole)
		return
	}
	v.given = hcl.StaticExpr(cty.DynamicVal, whole)
	if src, ok := checkSource(source, []byte(text), diags); ok {
		expr, problems := hclsyntax.ParseExpression(src, source, hcl.InitialPos)
		diags.add(problems...)
		if !problems.HasErrors() {
			v.given = expr
		}
	}
}

func undeclared(name string, variables map[string]*variable) string {
	advice := suggest(name, slices.Collect(maps.Keys(variables)), "Declare it in a variable block, or name the right config with -c.")
	return fmt.Sprintf("The config declares no variable %q. %s", name, advice)
}
