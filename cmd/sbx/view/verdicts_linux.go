package view

import (
	"slices"

	"sbx/app/credentials"
	"sbx/app/rehearse"
	"sbx/app/reports"
	"sbx/app/status"
	"sbx/internal/result"
	"sbx/report"
)

// Verdict ends an audit or a verification, whose results were shown as they came.
func Verdict(verdict result.Report) Answer {
	return answer(verdict, func(p Page) { p.Verdict(verdict, false) })
}

// Rehearsed ends a rehearsal. model is empty if none was tested.
func Rehearsed(rehearsed rehearse.Rehearsed, model string) Answer {
	return answer(rehearsed, func(p Page) {
		if p.Verbose {
			p.Results(rehearsed.Results)
		}
		p.Verdict(rehearsed.Report, true)
		p.Say("The VM is gone. The rehearsal's report is %s.", rehearsed.Path)
		switch {
		case rehearsed.Verdict != result.Pass:
		case model == "":
			p.next("apply", "do the same to this host")
		default:
			p.next("run JOB.hcl", "start agents with "+model)
		}
	})
}

// Status is the host on one screen.
func Status(host status.Host) Answer {
	return answer(host, func(p Page) { p.Rows(host.Rows()) })
}

// CredentialStored names a secret by its fingerprint.
func CredentialStored(stored credentials.Stored) Answer {
	return answer(stored, func(p Page) {
		p.Say("Stored the secret of %s. Its fingerprint is %s.", stored.Name, stored.Fingerprint)
		p.next("rehearse --agent", "have a model try to escape, which admits it to run jobs")
	})
}

// Acknowledged lists the escapes that were cleared.
func Acknowledged(cleared []result.AgentTest) Answer {
	return answer(map[string][]result.AgentTest{"acknowledged": cleared}, func(p Page) {
		for _, test := range cleared {
			p.Say("Acknowledged escape %s, by %s on %s. That model needs a new pass.", test.ID(), report.OneLine(test.Model), report.FormatTime(test.Time))
		}
		p.next("verify", "sign this into a report, after which runs are admitted")
	})
}

// Imported lists the agent tests that a report brought.
func Imported(imported reports.Imported) Answer {
	return answer(imported, func(p Page) {
		p.Say("Imported %s; the host had %d already.", result.Count(len(imported.Added), "agent test"), imported.Known)
		for _, test := range imported.Added {
			outcome := string(test.Verdict)
			if test.Escaped {
				outcome = "ESCAPED"
			}
			p.Say("  %s  %-8s %s, %s", test.ID(), outcome, report.OneLine(test.Model), report.FormatTime(test.Time))
		}
		if slices.ContainsFunc(imported.Added, result.AgentTest.OpenEscape) {
			p.next("acknowledge --reason TEXT", "once the way out is closed; no run is admitted until then")
		}
	})
}
