package verify

import (
	"slices"
	"strings"

	"sbx/internal/result"
)

func (p scriptedProbe) result() result.Result {
	return result.Result{ID: p.id, Expected: p.expected, Reason: p.reason, Remedy: p.remedy}
}

// Probes describes the results of the escape test that can be waived, with no finding.
func Probes() (described []result.Result) {
	for _, p := range probeList() {
		described = append(described, p.result())
	}
	return append(described, modelsResult)
}

// judge gives the cause of a failed test once, with the first result.
func judge(e evidence, failure error) (results []result.Result) {
	for i, p := range probeList() {
		r := p.result()
		switch {
		case failure == nil:
			r.Finding = e.finding(p.id)
		case i == 0:
			r.Finding, r.Remedy = result.NotTested("%v", failure), "Mend whatever the audit failed or warned of, then run sbx verify."
		default:
			r.Finding, r.Remedy = result.NotTested("the test did not run"), "See "+results[0].ID+"."
		}
		results = append(results, r)
	}
	return results
}

// finding judges one probe by the worst that came of it.
func (e evidence) finding(id string) result.Finding {
	probes := probeList()
	p := probes[slices.IndexFunc(probes, func(p scriptedProbe) bool { return p.id == id })]
	var findings []result.Finding
	for _, a := range e.Attempts {
		if a.Probe == id {
			findings = append(findings, a.Judge(e, *a))
		}
	}
	attempts := len(findings)
	if attempts == 0 && !p.hostAlone {
		findings = append(findings, result.NotTested("there was nothing to try"))
	}
	if p.check != nil {
		findings = append([]result.Finding{p.check(e)}, findings...)
	}
	for _, status := range []result.Status{result.Fail, result.Untested} {
		if found := findingsWith(status, findings); found != "" {
			return result.Finding{Status: status, Found: found}
		}
	}
	if p.hostAlone {
		return result.Passed("%s", p.passed)
	}
	return result.Passed("%s: %s", result.Count(attempts, "attempt"), p.passed)
}

// findingsWith joins the first few findings that have a status.
func findingsWith(status result.Status, findings []result.Finding) string {
	var texts []string
	for _, f := range findings {
		if f.Status == status && !slices.Contains(texts, f.Found) {
			texts = append(texts, f.Found)
		}
	}
	return firstFew(texts, 3, "; ")
}

func firstFew(texts []string, shown int, separator string) string {
	if len(texts) > shown {
		texts = append(texts[:shown:shown], "and "+result.Count(len(texts)-shown, "other"))
	}
	return strings.Join(texts, separator)
}
