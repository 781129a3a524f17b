package hcl

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"sbx/internal/config"
)

// evaluator gives expressions their values. One that fails is reported once and
// is unknown from then on, so that what depends on it raises no second error.
type evaluator struct {
	dir       string // absolute; what relative paths start from
	diags     *Diagnostics
	functions map[string]function.Function
	values    map[string]map[string]cty.Value // by namespace, then name
	filesRead map[string]string               // each name that file() was given, to its path

	locals     hcl.Attributes
	resolving  []string // the locals being evaluated, outermost first
	iterations int
}

func newEvaluator(dir string, machine config.Machine, diags *Diagnostics) *evaluator {
	e := &evaluator{
		dir:       dir,
		diags:     diags,
		filesRead: map[string]string{},
		locals:    hcl.Attributes{},
		values: map[string]map[string]cty.Value{
			"var":   {},
			"local": {},
			"facts": {
				"arch":     cty.StringVal(machine.Arch),
				"cpus":     cty.NumberIntVal(int64(machine.CPUs)),
				"memory":   cty.NumberIntVal(int64(machine.Memory / config.MiB)),
				"hostname": cty.StringVal(machine.Hostname),
			},
		},
	}
	e.functions = functions(dir, func(name, path string) { e.filesRead[name] = path })
	return e
}

// value returns either a wholly known value or, with an error on record,
// cty.DynamicVal. Call it once for each expression.
func (e *evaluator) value(expr hcl.Expression) cty.Value {
	e.rewrite(expr)
	value, problems := expr.Value(e.contextFor(expr))
	e.diags.add(problems...)
	switch {
	case problems.HasErrors():
	case !withinBounds(value):
		e.diags.fail(expr.Range().Ptr(), "Value too large", "%s.", errTooLarge)
	case value.IsWhollyKnown():
		return value
	case !e.diags.HasErrors():
		// Some functions answer null with unknown, which must not pass for "left out".
		e.diags.fail(expr.Range().Ptr(), "Expression has no value", "A function here was given null. Give it a value.")
	}
	return cty.DynamicVal
}

// rewrite adds the iteration budget to the loops of expr, and the fast conversion to its conditionals.
func (e *evaluator) rewrite(expr hcl.Expression) {
	root, ok := expr.(hclsyntax.Node)
	if !ok {
		return
	}
	e.diags.add(hclsyntax.VisitAll(root, func(node hclsyntax.Node) hcl.Diagnostics {
		switch node := node.(type) {
		case *hclsyntax.ForExpr:
			node.CollExpr = meteredCollection{parenthesised(node.CollExpr), &e.iterations}
		case *hclsyntax.ConditionalExpr:
			alignBranches(node)
		}
		return nil
	})...)
}

// parenthesised keeps an expression visible to walks of the tree, from inside a node of sbx's own.
func parenthesised(expr hclsyntax.Expression) *hclsyntax.ParenthesesExpr {
	return &hclsyntax.ParenthesesExpr{Expression: expr, SrcRange: expr.Range()}
}

// contextFor returns a context with only the names that expr uses, so that each local is evaluated when it is first
// needed.
func (e *evaluator) contextFor(expr hcl.Expression) *hcl.EvalContext {
	used := map[string]map[string]cty.Value{}
	for namespace := range e.values {
		used[namespace] = map[string]cty.Value{}
	}
	for _, reference := range expr.Variables() {
		if names, ok := used[reference.RootName()]; ok {
			name := referencedName(reference)
			names[name] = e.lookUp(reference.RootName(), name, reference.SourceRange())
		}
	}
	ctx := &hcl.EvalContext{Functions: e.functions, Variables: map[string]cty.Value{}}
	for namespace, names := range used {
		ctx.Variables[namespace] = cty.ObjectVal(names)
		if _, bare := names[""]; bare {
			ctx.Variables[namespace] = cty.DynamicVal
		}
	}
	return ctx
}

// referencedName is the x of var.x or var["x"], or "" if the reference has none.
func referencedName(reference hcl.Traversal) string {
	if len(reference) < 2 {
		return ""
	}
	switch step := reference[1].(type) {
	case hcl.TraverseAttr:
		return step.Name
	case hcl.TraverseIndex:
		if step.Key.Type() == cty.String {
			return step.Key.AsString()
		}
	}
	return ""
}

func (e *evaluator) lookUp(namespace, name string, at hcl.Range) cty.Value {
	if value, ok := e.values[namespace][name]; ok {
		return value
	}
	known, advice := maps.Keys(e.values[namespace]), "Declare it in a variable block."
	switch namespace {
	case "local":
		if _, declared := e.locals[name]; declared {
			return e.resolveLocal(name, at)
		}
		known, advice = maps.Keys(e.locals), "Declare it in a locals block."
	case "facts":
		advice = "The facts are arch, cpus, memory and hostname."
	}
	if name == "" {
		e.diags.fail(&at, "Incomplete reference", "Name one value, as in %s.NAME.", namespace)
	} else {
		e.diags.fail(&at, "Unknown reference", "There is no %s.%s. %s", namespace, name, suggest(name, slices.Collect(known), advice))
	}
	return cty.DynamicVal
}
