package hcl

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"sbx/internal/config"
)

// LoadJobs reads job files, or folders of them, and returns their jobs in the order written.
// Each path has variables and locals of its own, and a --var needs only one of them to
// declare it. If the diagnostics hold an error there are no jobs.
func LoadJobs(paths []string, opts Options) ([]config.Job, Diagnostics) {
	var diags Diagnostics
	var sources []*source
	for _, path := range paths {
		if read := readSource(path, nil, &diags); read != nil {
			sources = append(sources, read)
		}
	}
	if diags.HasErrors() {
		return nil, diags
	}
	var jobs []config.Job
	var all hcl.Blocks
	for _, s := range sources {
		eval := s.evaluate(opts, sources, &diags)
		if len(s.blocks.OfType("job")) == 0 {
			diags.fail(nil, "No job", "%s holds no job block. Name a job file; a host config goes after -c.", s.path)
			continue
		}
		for _, b := range s.blocks {
			switch b.Type {
			case "variable", "locals":
			case "job":
				all = append(all, b)
				jobs = append(jobs, decodeJob(eval, b, opts.Host))
			default:
				diags.fail(&b.DefRange, "Host setting in a job file", "A job cannot change the host. Move this %s block to the host's config and run `sbx apply`.", b.Type)
			}
		}
	}
	diags.reportDuplicates(all)
	if opts.Inspect != nil && !diags.HasErrors() {
		for i, job := range jobs {
			warnings, err := opts.Inspect(job)
			diags.reportInspection(&all[i].DefRange, warnings, err)
		}
	}
	if diags.HasErrors() {
		return nil, diags
	}
	return jobs, diags
}

func (d *Diagnostics) reportInspection(at *hcl.Range, warnings []string, err error) {
	for _, warning := range warnings {
		d.warn(at, "Check the inputs", capitalise(warning)+".")
	}
	if err != nil {
		d.fail(at, "Inputs refused", "%s", err)
	}
}

// HoldsJobs reports whether a file, or a folder of them, has a job block, even beside a syntax error.
func HoldsJobs(path string) bool {
	names, _ := Files(path) // loading reports what cannot be read
	return slices.ContainsFunc(names, func(name string) bool {
		src, _ := readBounded(name)
		tokens, _ := hclsyntax.LexConfig(src, name, hcl.InitialPos)
		tokens = slices.DeleteFunc(tokens, func(token hclsyntax.Token) bool { return token.Type == hclsyntax.TokenComment && !endsLine(token) })
		for i, token := range tokens[:len(tokens)-1] {
			next := tokens[i+1].Type
			opensBlock := next == hclsyntax.TokenOQuote || next == hclsyntax.TokenOBrace || next == hclsyntax.TokenIdent
			if token.Type == hclsyntax.TokenIdent && string(token.Bytes) == "job" && opensBlock && (i == 0 || endsLine(tokens[i-1])) {
				return true
			}
		}
		return false
	})
}
