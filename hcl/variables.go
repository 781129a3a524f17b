package hcl

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

type variable struct {
	name        string
	declared    hcl.Range
	kind        cty.Type
	optionals   *typeexpr.Defaults // from optional(TYPE, DEFAULT)
	takesText   bool               // --var gives it a string rather than an expression
	nullable    bool
	defaultExpr hcl.Expression // nil if it has no default
	given       hcl.Expression // nil if neither a flag nor a file sets it
	validations hcl.Blocks
}

// declareVariables gives every variable its value. Validation comes later, because it may use locals.
// A flag may also set one that is declared elsewhere, to no effect here.
func (e *evaluator) declareVariables(blocks, elsewhere hcl.Blocks, opts Options) []*variable {
	e.diags.reportDuplicates(blocks)
	var variables []*variable
	byName := map[string]*variable{}
	for _, b := range blocks {
		v := e.decodeVariable(b)
		if byName[v.name] == nil {
			byName[v.name] = v
			variables = append(variables, v)
		}
	}
	for _, b := range elsewhere {
		if name := b.Labels[0]; byName[name] == nil {
			byName[name] = &variable{takesText: true}
		}
	}
	for _, name := range opts.VarFiles {
		assignVarFile(name, byName, e.diags)
	}
	for _, assignment := range opts.Vars {
		assignVar(assignment, byName, e.diags)
	}
	for _, v := range variables {
		e.values["var"][v.name] = e.variableValue(v)
	}
	return variables
}

func (e *evaluator) decodeVariable(source *hcl.Block) *variable {
	b := e.openBlock(source, &hcl.BodySchema{
		Attributes: optional("type", "default", "description", "nullable", "sensitive"),
		Blocks:     []hcl.BlockHeaderSchema{{Type: "validation"}},
	})
	v := &variable{
		name: source.Labels[0], declared: source.DefRange, validations: b.Blocks,
		kind: cty.DynamicPseudoType, takesText: true, nullable: b.flag("nullable", true),
	}
	if !hclsyntax.ValidIdentifier(v.name) {
		e.diags.fail(&source.LabelRanges[0], "Invalid variable name", "Start it with a letter, and use only letters, digits, _ and -.")
	}
	b.text("description") // only checked: it is for readers of the file
	if b.flag("sensitive", false) {
		b.refuse("sensitive", "sbx shows a config's values in plans and reports, so none can be kept secret: remove this, and store a secret with `sbx credential set`")
	}
	if attr := b.Attributes["type"]; attr != nil {
		var problems hcl.Diagnostics
		v.kind, v.optionals, problems = typeexpr.TypeConstraintWithDefaults(attr.Expr)
		e.diags.add(problems...)
		v.takesText = v.kind.IsPrimitiveType() || problems.HasErrors()
	}
	if attr := b.Attributes["default"]; attr != nil {
		v.defaultExpr = attr.Expr
	}
	return v
}

func (e *evaluator) variableValue(v *variable) cty.Value {
	if v.given == nil && v.defaultExpr == nil {
		e.diags.fail(&v.declared, "Variable has no value", "Pass --var %s=VALUE, set it in a --var-file, or give it a default.", v.name)
		return cty.DynamicVal
	}
	value := cty.NullVal(v.kind)
	if v.defaultExpr != nil { // evaluated even when outranked, so that a bad default shows
		value = e.typedValue(v, v.defaultExpr)
	}
	if v.given != nil {
		given := e.typedValue(v, v.given)
		if v.nullable || !given.IsNull() {
			value = given
		}
	}
	if value.IsNull() && !v.nullable {
		e.diags.fail(&v.declared, "Variable is null", "var.%s is not nullable. Give it a value.", v.name)
		return cty.DynamicVal
	}
	return value
}

func (e *evaluator) typedValue(v *variable, expr hcl.Expression) cty.Value {
	for _, reference := range expr.Variables() {
		if root := reference.RootName(); root == "var" || root == "local" {
			e.diags.fail(reference.SourceRange().Ptr(), "Reference not allowed", "A variable's value may use only facts and functions. Compute this in a local.")
			return cty.DynamicVal
		}
	}
	value := e.value(expr)
	if v.optionals != nil && !value.IsNull() {
		value = v.optionals.Apply(value)
	}
	value, err := convertTo(value, v.kind)
	if err == nil && !withinBounds(value) {
		err = errTooLarge
	}
	if err != nil {
		e.diags.fail(expr.Range().Ptr(), "Invalid value for variable", "var.%s has the type %s: %s.", v.name, typeexpr.TypeString(v.kind), err)
		return cty.DynamicVal
	}
	return value
}

func (e *evaluator) validate(v *variable) {
	for _, source := range v.validations {
		b := e.openFlatBlock(source, "condition", "error_message")
		b.require("condition", "error_message")
		if !b.flag("condition", true) {
			e.diags.add(&hcl.Diagnostic{
				Severity: hcl.DiagError, Summary: "Invalid value for variable", Detail: "var." + v.name + ": " + b.text("error_message"),
				Subject: b.rangeOf("condition"), Expression: b.Attributes["condition"].Expr, EvalContext: e.contextFor(b.Attributes["condition"].Expr),
			})
		}
	}
}
