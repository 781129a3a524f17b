package record

import (
	"slices"
	"strings"
	"testing"

	"sbx/internal/testkit"
)

// record sends a guest's stdout through a recorder, and returns the texts of the timeline.
func record(t *testing.T, run Run, secrets map[string]string, stdout string, sizes ...byte) []string {
	t.Helper()
	rec, err := run.NewRecorder(Spec{}, secrets)
	testkit.Must(t, err)
	stream, err := rec.Stream(StdoutFile, MaxOutput, rec.Lines(KindStdout))
	testkit.Must(t, err)
	testkit.WriteInPieces(stream, stdout, sizes)
	rec.Close()
	return nextTexts(t, run.Timeline())
}

func TestTheStartOfEachLineIsAnEvent(t *testing.T) {
	run, long := newRun(t, Spec{}), strings.Repeat("x", 3*maxEventText)
	stdout := "one\r\n\n" + long + "\nunfinished"
	if got := record(t, run, nil, stdout, 2, 2, 9); !slices.Equal(got, []string{"one", "", long[:maxEventText], "unfinished"}) {
		t.Errorf("got %q", got)
	}
	if testkit.Content(t, run.Path(StdoutFile)) != stdout {
		t.Error("the stream's own file is not whole")
	}
}

func TestASecretReachesNeitherTheFileNorTheTimeline(t *testing.T) {
	run := newRun(t, Spec{})
	timeline := record(t, run, map[string]string{"A": "hunter2"}, "is hunter2\nhunt", 5)
	if file := testkit.Content(t, run.Path(StdoutFile)); file != "is [secret]\nhunt" || !slices.Equal(timeline, []string{"is [secret]", "hunt"}) {
		t.Errorf("the file has %q, and the timeline %q", file, timeline)
	}
}

func TestAFloodOfLinesEndsWithOneNotice(t *testing.T) {
	run := newRun(t, Spec{})
	rec, err := run.NewRecorder(Spec{}, nil)
	testkit.Must(t, err)
	lines := rec.Lines(KindStdout)
	lines.count = maxLineEvents - 1
	testkit.WriteInPieces(lines, "last\nover\nover\nover", nil)
	testkit.Must(t, lines.flush())
	rec.Close()
	if got := nextTexts(t, run.Timeline()); len(got) != 2 || got[0] != "last" || !strings.HasPrefix(got[1], "further lines of stdout") {
		t.Errorf("got %q", got)
	}
}

func TestARecordThatCannotBeWrittenIsAnError(t *testing.T) {
	if _, err := (Run{Dir: t.TempDir() + "/missing"}).NewRecorder(Spec{}, nil); err == nil {
		t.Error("a recorder was made with nowhere to write")
	}
}
