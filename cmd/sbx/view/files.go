package view

import (
	"io"

	"sbx/hcl"
	"sbx/internal/result"
)

type validation struct {
	Valid       bool             `json:"valid"`
	Diagnostics []hcl.Diagnostic `json:"diagnostics"`
}

// Valid is a config or a job file with no error, and any warnings about it.
func Valid(path string, warnings hcl.Diagnostics) Answer {
	return answer(validation{true, warnings.List()}, func(p Page) {
		p.diagnose(warnings)
		p.Say("%s is valid.", path)
	})
}

// Formatted lists the files that were not laid out.
func Formatted(changed []string) Answer {
	return answer(map[string][]string{"changed": changed}, func(p Page) {
		for _, name := range changed {
			p.Say("%s", name)
		}
	})
}

// Initialised is a new config at path. named is the place that the user asked for, if any.
func Initialised(path, named string) Answer {
	return answer(map[string]string{"path": path}, func(p Page) {
		p.Say("Wrote %s.", path)
		if named == "" {
			p.next("plan", "see what it would change")
		} else {
			p.next("plan -c "+named, "see what it would change")
		}
	})
}

// Version is what this sbx was built from.
func Version(build result.Build) Answer {
	return answer(build, func(p Page) {
		p.Say("sbx %s", build.Version)
		p.Say("Built from %s, by %s for %s.", build.Origin(), build.Go, build.Platform)
	})
}

// Manual is the man page or a completion script.
func Manual(text string) Answer {
	return answer(map[string]string{"text": text}, func(p Page) { _, _ = io.WriteString(p.Out, text) })
}
