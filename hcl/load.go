// Package hcl reads sbx's config language. It needs neither root nor Linux.
//
// Reading has three stages: parse turns files into bodies, an evaluator gives
// their expressions values, and decodeHost or decodeJob turns blocks into the
// types of package config. Only the last stage knows what a host or a job is.
package hcl

import (
	"time"

	"sbx/internal/config"
)

// Options is everything outside the files that a config may depend on.
type Options struct {
	Vars     []string // each name=value; they outrank VarFiles
	VarFiles []string // a later one outranks an earlier one
	Files    []string // for Load: what Files gave for the path, if the caller has asked already
	Machine  config.Machine
	Controls []string  // the ids that a waiver may name; nil accepts any
	Now      time.Time // decides which waivers have expired

	// Host is where jobs will run. If it is set, a job may name only its scopes and
	// credentials, and one that names no credential gets the only one.
	Host *config.Config
	// Inspect, if it is set, looks at what a job names on the host. It is called once all the jobs have been read without error.
	Inspect func(config.Job) (warnings []string, err error)
}

// Load reads a file, or a folder of *.hcl, and returns the config as declared,
// in normal form. The path "" is the empty config. If the diagnostics hold an
// error the config is zero.
func Load(path string, opts Options) (config.Config, Diagnostics) {
	var diags Diagnostics
	var declared config.Config
	if s := readSource(path, opts.Files, &diags); s != nil {
		declared = decodeHost(s.evaluate(opts, nil, &diags), s.blocks, opts)
	}
	if diags.HasErrors() {
		return config.Config{}, diags
	}
	return declared, diags
}
