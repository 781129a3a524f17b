// Package modules holds the general resources that domains are built from,
// and the shape in which a domain offers its resources and controls.
package modules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/result"
)

// Domain is what one part of the sandbox needs on the host, and how it is judged.
type Domain struct {
	Tools     []Tool
	Programs  []Locator // what else it runs, that comes with a tool or a resource
	Edits     []Edit
	Resources []engine.Resource
	Services  []engine.Service
	Controls  []Control
	Risks     []result.Risk // what remains once every control passes
}

// Locator gives the paths of installed files.
type Locator func(*host.View) ([]string, error)

// OnPath locates a system program, if it is installed.
func OnPath(program string) Locator {
	return func(v *host.View) ([]string, error) {
		path, err := host.Programs.Get(v, program)
		if path == "" {
			return nil, err
		}
		return []string{path}, err
	}
}

// Control judges one property of the host against policy. It reads only through the view.
type Control struct {
	ID       string
	Expected string
	Reason   string // why it matters
	Remedy   string
	// Capacity marks a control whose failure leaves the boundary whole, and passes by itself once there is room.
	Capacity bool
	// Contains marks a control of what holds a live guest. When it fails the boundary is open, and live runs are stopped.
	Contains bool
	// Check's error makes the control untested.
	Check func(*host.View) (result.Finding, error)
}

// RemedyApply is the remedy for whatever sbx manages itself.
const RemedyApply = "Run sbx apply."

// Judge runs the control.
func (c Control) Judge(v *host.View) result.Result {
	finding, err := c.Check(v)
	if err != nil {
		finding = result.NotTested("%v", err)
	}
	return result.Result{ID: c.ID, Finding: finding, Expected: c.Expected, Reason: c.Reason, Remedy: c.Remedy}
}

// Converged is a check for resources that are policy themselves, with nothing for a config to weaken.
// It passes, saying found, if none of them has anything to change.
func Converged(found string, resources ...engine.Resource) func(*host.View) (result.Finding, error) {
	return func(v *host.View) (result.Finding, error) {
		var differences []string
		for _, resource := range resources {
			change, err := resource.Plan(v)
			if err != nil {
				return result.Finding{}, err
			}
			if change != nil {
				differences = append(differences, describe(resource.ID, change))
			}
		}
		return FailedIfAny(differences, found), nil
	}
}

// FailedIfAny fails with the problems, or passes with found.
func FailedIfAny(problems []string, found string) result.Finding {
	return Graded(problems, nil, found)
}

// WarnedIfAny warns of the problems, or passes with found.
func WarnedIfAny(problems []string, found string) result.Finding {
	return Graded(nil, problems, found)
}

// Graded fails if there are failures, warns if there are only warnings, and otherwise passes with found.
func Graded(failures, warnings []string, found string) result.Finding {
	all := strings.Join(slices.Concat(failures, warnings), "; ")
	switch {
	case len(failures) > 0:
		return result.Failed("%s", all)
	case len(warnings) > 0:
		return result.Warned("%s", all)
	}
	return result.Passed("%s", found)
}

func describe(id string, change *engine.Change) string {
	if change.Action == result.Create {
		return id + " is missing"
	}
	fields := make([]string, len(change.Fields))
	for i, field := range change.Fields {
		fields[i] = fmt.Sprintf("%s is %s, not %s", field.Name, cmp.Or(field.Old, "absent"), cmp.Or(field.New, "absent"))
	}
	return id + ": " + strings.Join(fields, ", ")
}
