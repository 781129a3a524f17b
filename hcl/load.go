// Package hcl reads sbx's config language. It needs neither root nor Linux.
//
// Reading has three stages: parse turns files into bodies, an evaluator gives
// their expressions values, and decodeHost turns blocks into a config.Config.
// Only the last stage knows what a host is.
package hcl

import (
	"path/filepath"
	"time"

	"github.com/hashicorp/hcl/v2"

	"sbx/internal/config"
)

// Options is everything outside the files that a config may depend on.
type Options struct {
	Vars     []string // each name=value; they outrank VarFiles
	VarFiles []string // a later one outranks an earlier one
	Machine  config.Machine
	Controls []string  // the ids that a waiver may name; nil accepts any
	Now      time.Time // decides which waivers have expired
}

// Load reads a file, or a folder of *.hcl, and returns the config as declared,
// in normal form. The path "" is the empty config. If the diagnostics hold an
// error the config is zero.
func Load(path string, opts Options) (config.Config, Diagnostics) {
	var diags Diagnostics
	var declared config.Config
	if eval, blocks := open(path, hostBlocks, opts, &diags); eval != nil {
		declared = decodeHost(eval, blocks, opts)
	}
	if diags.HasErrors() {
		return config.Config{}, diags
	}
	return declared, diags
}

// open parses the files at path and evaluates their variables and locals. It
// returns their blocks of the given kinds, or a nil evaluator if a file does
// not parse: judging half a config would report errors that are not there.
func open(path string, kinds []hcl.BlockHeaderSchema, opts Options, diags *Diagnostics) (*evaluator, hcl.Blocks) {
	names, err := Files(path)
	if err != nil {
		diags.fail(nil, "Cannot read the config", "%s.", err)
		return nil, nil
	}
	schema := &hcl.BodySchema{Blocks: append([]hcl.BlockHeaderSchema{
		{Type: "variable", LabelNames: []string{"name"}},
		{Type: "locals"},
	}, kinds...)}

	var bodies []hcl.Body
	for _, name := range names {
		bodies = append(bodies, parseFile(name, nativeSyntax, diags))
	}
	if diags.HasErrors() {
		return nil, nil
	}
	var blocks hcl.Blocks
	for _, body := range bodies {
		content, problems := body.Content(schema)
		diags.add(problems...)
		blocks = append(blocks, content.Blocks...)
	}

	dir := "."
	if len(names) > 0 {
		dir = filepath.Dir(names[0])
	}
	if dir, err = filepath.Abs(dir); err != nil {
		diags.fail(nil, "Cannot read the config", "%s: give the config's absolute path.", err)
		return nil, nil
	}
	eval := newEvaluator(dir, opts.Machine, diags)
	variables := eval.declareVariables(blocks.OfType("variable"), opts)
	eval.declareLocals(blocks.OfType("locals"))
	for _, v := range variables {
		eval.validate(v)
	}
	return eval, blocks
}
