package hcl

import (
	"path/filepath"

	"github.com/hashicorp/hcl/v2"
)

// topLevel serves host configs and job files alike, so that a block in the wrong one is told where it belongs.
var topLevel = &hcl.BodySchema{Blocks: append([]hcl.BlockHeaderSchema{
	{Type: "variable", LabelNames: []string{"name"}},
	{Type: "locals"},
}, hostBlocks...)}

// source is a file, or a folder of them read as one.
type source struct {
	path   string
	dir    string // absolute
	blocks hcl.Blocks
}

// readSource parses a file or a folder. It returns nil if any file does not parse, because checking half a config would
// report errors that are not there.
func readSource(path string, names []string, diags *Diagnostics) *source {
	var err error
	if names == nil {
		names, err = Files(path)
	}
	if err != nil {
		diags.fail(nil, "Cannot read the config", "%s.", err)
		return nil
	}
	var bodies []hcl.Body
	for _, name := range names {
		if body := parseFile(name, nativeSyntax, diags); body != nil {
			bodies = append(bodies, body)
		}
	}
	if len(bodies) < len(names) {
		return nil
	}
	s := &source{path: path}
	for _, body := range bodies {
		content, problems := body.Content(topLevel)
		diags.add(problems...)
		s.blocks = append(s.blocks, content.Blocks...)
	}
	if len(names) == 0 {
		return s // the empty config has no folder, and must not read the working directory
	}
	if s.dir, err = filepath.Abs(filepath.Dir(names[0])); err != nil {
		diags.fail(nil, "Cannot read the config", "%s: give the config's absolute path.", err)
		return nil
	}
	return s
}

// evaluate gives the source's variables and locals their values. Its peers share its --var flags.
func (s *source) evaluate(opts Options, peers []*source, diags *Diagnostics) *evaluator {
	var elsewhere hcl.Blocks
	for _, peer := range peers {
		elsewhere = append(elsewhere, peer.blocks.OfType("variable")...)
	}
	eval := newEvaluator(s.dir, opts.Machine, diags)
	variables := eval.declareVariables(s.blocks.OfType("variable"), elsewhere, opts)
	eval.declareLocals(s.blocks.OfType("locals"))
	for _, v := range variables {
		eval.validate(v)
	}
	return eval
}
