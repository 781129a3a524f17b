package view

import (
	"strings"

	"sbx/app/converge"
	"sbx/internal/result"
)

// Preview shows a plan, before anything changes.
func (p Page) Preview(planned converge.Planned) {
	if len(planned.Unmet) > 0 {
		p.Heading("Unmet requirements")
		p.Results(planned.Unmet)
	}
	if planned.Changes != nil {
		p.Plan(planned.Changes)
	}
}

// Planned is a plan, and the file that it was saved to, if any.
func Planned(planned converge.Planned, savedAs string) Answer {
	return answer(planned, func(p Page) {
		p.Preview(planned)
		if savedAs != "" {
			p.next("apply "+savedAs, "make exactly these changes")
		}
	})
}

// Applied ends an apply, whose plan and results were shown as it went.
func Applied(applied converge.Applied) Answer {
	return answer(applied, func(p Page) {
		p.verdictOf(applied)
		if applied.Report != nil && applied.Verdict == result.Pass {
			p.next("credential set", "store the model key, if it is not set")
		}
	})
}

// RolledBack ends a rollback.
func RolledBack(back converge.RolledBack) Answer {
	return answer(back, func(p Page) {
		p.verdictOf(back.Applied)
		if back.Differs != "" {
			p.Say("The config in %s still differs. Change it back: until then sbx apply would undo this, and sbx audit and sbx verify fail.", back.Differs)
		}
	})
}

func (p Page) verdictOf(applied converge.Applied) {
	if applied.Report == nil {
		p.next("verify", "runs are admitted only on a verified host")
	} else {
		p.Verdict(*applied.Report, false)
	}
}

// Destroyed says what a destroy has left.
func Destroyed(destroyed converge.Destroyed) Answer {
	return answer(destroyed, func(p Page) {
		if len(destroyed.Changes) == 0 {
			p.Say("Nothing that sbx set up is on this host.")
		} else {
			p.Heading("Destroyed")
		}
		if len(destroyed.Packages) > 0 {
			p.Say("These packages, which sbx installed, stay: %s. apt-get purge removes them.", strings.Join(destroyed.Packages, " "))
		}
		if len(destroyed.Records) > 0 {
			p.Say("Kept: %s", strings.Join(destroyed.Records, ", "))
		}
	})
}
