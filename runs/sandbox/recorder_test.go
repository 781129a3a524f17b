package sandbox

import (
	"slices"
	"strings"
	"testing"
)

// record sends a guest's stdout through a recorder, and returns the texts of the story.
func record(t *testing.T, run Run, secrets map[string]string, stdout string, sizes ...byte) []string {
	t.Helper()
	rec, err := run.newRecorder(Spec{}, secrets)
	must(t, err)
	stream, err := rec.stream(StdoutFile, maxOutput, rec.lines(kindStdout))
	must(t, err)
	writeInPieces(stream, stdout, sizes)
	rec.close()
	return nextTexts(t, run.Story())
}

func TestTheStartOfEachLineIsAnEvent(t *testing.T) {
	run, long := newRun(t, Spec{}), strings.Repeat("x", 3*maxEventText)
	stdout := "one\r\n\n" + long + "\nunfinished"
	if got := record(t, run, nil, stdout, 2, 2, 9); !slices.Equal(got, []string{"one", "", long[:maxEventText], "unfinished"}) {
		t.Errorf("got %q", got)
	}
	if contentOf(t, run.Path(StdoutFile)) != stdout {
		t.Error("the stream's own file is not whole")
	}
}

func TestASecretReachesNeitherTheFileNorTheStory(t *testing.T) {
	run := newRun(t, Spec{})
	story := record(t, run, map[string]string{"A": "hunter2"}, "is hunter2\nhunt", 5)
	if file := contentOf(t, run.Path(StdoutFile)); file != "is [secret]\nhunt" || !slices.Equal(story, []string{"is [secret]", "hunt"}) {
		t.Errorf("the file has %q, and the story %q", file, story)
	}
}

func TestAFloodOfLinesEndsWithOneNotice(t *testing.T) {
	run := newRun(t, Spec{})
	rec, err := run.newRecorder(Spec{}, nil)
	must(t, err)
	lines := rec.lines(kindStdout)
	lines.count = maxLineEvents - 1
	writeInPieces(lines, "last\nover\nover\nover", nil)
	must(t, lines.flush())
	rec.close()
	if got := nextTexts(t, run.Story()); len(got) != 2 || got[0] != "last" || !strings.HasPrefix(got[1], "further lines of stdout") {
		t.Errorf("got %q", got)
	}
}

func TestARecordThatCannotBeWrittenIsAnError(t *testing.T) {
	if _, err := (Run{Dir: t.TempDir() + "/missing"}).newRecorder(Spec{}, nil); err == nil {
		t.Error("a recorder was made with nowhere to write")
	}
}
