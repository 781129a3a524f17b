package view

import (
	"strings"
	"testing"
	"time"

	"sbx/app/rehearse"
	"sbx/internal/archive"
	"sbx/internal/result"
	"sbx/internal/testkit"
	"sbx/report"
)

func worded(a Answer) string {
	var text strings.Builder
	a.word(Page{Printer: report.Printer{Out: &text}})
	return text.String()
}

func TestOnlyARehearsalThatPassedNamesANextStep(t *testing.T) {
	for _, c := range []struct {
		verdict     result.Status
		model, next string
	}{{result.Pass, "", " apply "}, {result.Pass, "claude-a", "start agents with claude-a"}, {result.Fail, "claude-a", ""}} {
		_, next, _ := strings.Cut(worded(Rehearsed(rehearse.Rehearsed{Report: result.Report{Verdict: c.verdict}}, c.model)), "Next:")
		if !strings.Contains(next, c.next) || c.next == "" && next != "" {
			t.Errorf("%+v: next is %q", c, next)
		}
	}
}

func TestACopySaysAllThatItChanged(t *testing.T) {
	names := archive.Names{Renamed: map[string]string{"_git": ".git"}, Links: map[string]string{"latest": "data"}}
	got := worded(CopiedOut(archive.Summary{Names: names}))
	testkit.Equal(t, "the words", got, "Kept .git as _git\nLeft out latest: it is a link to data\n")
}

func TestAnAgeHasOneUnit(t *testing.T) {
	for d, want := range map[time.Duration]string{119 * time.Second: "119s", 2 * time.Minute: "2m", 47 * time.Hour: "47h", 72 * time.Hour: "3d"} {
		testkit.Equal(t, d.String(), age(d), want)
	}
}
