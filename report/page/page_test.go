package page

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sbx/internal/result"
	"sbx/report"
	"sbx/report/signed"
)

// filled has text in each field that is free text, with the field's name before it.
func filled(text string) report.Review {
	judged := func(prefix string) result.Report {
		return result.Judge([]result.Result{{
			ID: prefix + "id" + text, Finding: result.Failed("%s", prefix+"found"+text),
			Expected: prefix + "expected" + text, Reason: prefix + "reason" + text, Remedy: prefix + "remedy" + text,
		}})
	}
	return report.Review{SigningKey: "key" + text, Lapsed: "lapse" + text, Verification: result.Verification{
		Host: "host" + text, Report: judged("main-"),
		Components: []result.Component{{Name: "component" + text, Version: "version" + text, SHA256: "digest" + text}},
		Scopes:     map[string][]string{"scope" + text: {"entry" + text}},
		Waivers:    []result.Waiver{{Control: "control" + text, Reason: "excuse" + text, Expires: "expires" + text}},
		Risks:      []result.Risk{{ID: "risk" + text, Text: "danger" + text}},
		AgentTests: []result.AgentTest{{Model: "model" + text, Report: judged("agent-")}, {
			Model: "escaper" + text, Escaped: true, Imported: &result.Origin{Host: "origin" + text, Key: "signer" + text},
			Acknowledged: &result.Acknowledgement{By: "person" + text, Reason: "finding" + text},
		}},
		Incidents:   []result.Incident{{Found: "seen" + text, Done: "done" + text}},
		Fingerprint: map[string]string{"part" + text: "value" + text},
	}}
}

func hostile(url string) string {
	return fmt.Sprintf(`</title></style></svg>--></dd>"'><img src=%[1]s/img><script src=%[1]s/script></script><link rel=stylesheet href=%[1]s/css>`, url) +
		"\x1b[2J\r\x00\u009b\u202e\u2066" + strings.Repeat("W", 600) + strings.Repeat("\u0301", 200)
}

func rendered(t *testing.T, review report.Review) string {
	t.Helper()
	html, err := Render(review, []byte("{}"))
	if err != nil {
		t.Fatal(err)
	}
	return string(html)
}

func TestBothFormsShowEveryField(t *testing.T) {
	var text strings.Builder
	report.Printer{Out: &text, Verbose: true}.Review(filled("§"))
	encoded, err := json.Marshal(filled("§"))
	fields := regexp.MustCompile(`[a-z-]+§`).FindAllString(string(encoded), -1)
	if err != nil || len(fields) != 33 {
		t.Fatalf("found the fields %q: %v", fields, err)
	}
	for form, shown := range map[string]string{"page": rendered(t, filled("§")), "text": text.String()} {
		for _, want := range append(fields, "root could forge", "sbx report check") {
			if !strings.Contains(shown, want) {
				t.Errorf("the %s lacks %q", form, want)
			}
		}
	}
}

func TestHostileTextStaysText(t *testing.T) {
	html := rendered(t, filled(hostile("")))
	if got, want := strings.Count(html, "<"), strings.Count(rendered(t, filled("")), "<"); got != want {
		t.Errorf("got %d tags, want %d", got, want)
	}
	if strings.ContainsAny(html, "\x1b\r\x00\u009b\u202e\u2066") {
		t.Error("a control reached the page")
	}
}

func TestNotices(t *testing.T) {
	for _, set := range []bool{false, true} {
		review := filled("")
		review.Copied, review.Rehearsal = set, set
		html := rendered(t, review)
		for text, want := range map[string]bool{"NOT AUTHENTICATED": set, "REHEARSAL": set, "this page is signed": !set} {
			if strings.Contains(html, text) != want {
				t.Errorf("copied and rehearsed = %t: want %q shown = %t", set, text, want)
			}
		}
	}
}

func TestThePageLeadsWithAWaivedBoundary(t *testing.T) {
	waived := result.Judge([]result.Result{{ID: "escape.kernel", Finding: result.Finding{Status: result.Waived}}})
	html := rendered(t, report.Review{Verification: result.Verification{Report: waived}})
	for _, want := range []string{"<title>PASS WITH A WAIVED BOUNDARY", "<strong>~ PASS WITH A WAIVED BOUNDARY", `class="verdict waived"`} {
		if !strings.Contains(html, want) {
			t.Errorf("the page lacks %q", want)
		}
	}
}

// The picture is held to the probes that exist, so no probe can be added or renamed without report check knowing.
func TestAWholeReportHasEveryProbeOfThePicture(t *testing.T) {
	required := report.RequiredProbes(signed.FormatVersion)
	if !slices.Equal(slices.Sorted(slices.Values(required)), slices.Sorted(slices.Values(PictureIDs()))) {
		t.Errorf("report check asks for %q, and the picture has %q", required, PictureIDs())
	}
}

func TestEachProbeMarksItsPath(t *testing.T) {
	var passed []result.Result
	for _, id := range PictureIDs() {
		passed = append(passed, result.Result{ID: id, Finding: result.Passed("")})
	}
	word := regexp.MustCompile(`class="word"[^>]*>([^<]*)<`)
	expect := func(name string, results []result.Result, want ...string) {
		var marks []string
		for _, match := range word.FindAllStringSubmatch(rendered(t, report.Review{Verification: result.Verification{Report: result.Judge(results)}}), -1) {
			if !strings.HasPrefix(match[1], "✓") {
				marks = append(marks, match[1])
			}
		}
		if !slices.Equal(marks, want) {
			t.Errorf("%s: got %q, want %q", name, marks, want)
		}
	}
	expect("all pass", passed)
	expect("an agent fails", append(slices.Clone(passed), result.Result{ID: "agent.direct", Finding: result.Failed("")}), "✕ fail")
	for i, r := range passed {
		expect(r.ID+" is missing", slices.Delete(slices.Clone(passed), i, i+1), "? untested")
		for status, mark := range map[result.Status]string{result.Fail: "✕ fail", result.Waived: "~ waived"} {
			changed := slices.Clone(passed)
			changed[i].Status = status
			expect(r.ID, changed, mark)
		}
	}
}
