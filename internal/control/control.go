// Package control defines a control: one property of a host that the audit judges.
package control

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/result"
)

// Control judges one property of the host against policy. It reads only through the view.
type Control struct {
	ID       string
	Expected string
	Reason   string // why it matters
	Remedy   string
	// Capacity marks a control whose failure does not weaken the boundary, and which passes again once there is room.
	Capacity bool
	// Containment marks a control over what confines a live guest. If it fails, the boundary is open and live runs are stopped.
	Containment bool
	// Check judges the host. If it returns an error, its finding is ignored and the control is untested.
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

// Converged returns a check that passes with the text found if none of the resources has anything to change.
// It suits only resources that no config can weaken, because a control judges against policy.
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
