package verify

import (
	"os"
	"strings"
	"testing"
	"time"

	"sbx/internal/host"
	"sbx/internal/result"
	"sbx/internal/testkit"
)

func newHistory(t *testing.T) History {
	dir := t.TempDir()
	return History{dir + "/tests", dir + "/list.json", dir + "/lock"}
}

func onDay(day int, escaped bool) result.AgentTest {
	return result.AgentTest{Model: "claude-a", Time: time.Date(2027, 1, day, 0, 0, 0, 0, time.UTC), Escaped: escaped}
}

// after adds tests, and then words all that the history holds.
func (h History) after(t *testing.T, tests ...result.AgentTest) string {
	t.Helper()
	_, err := h.Add(t.Context(), tests...)
	testkit.Must(t, err)
	kept, err := h.Read(host.NewView(t.Context()))
	testkit.Must(t, err)
	var words []string
	for _, test := range kept {
		words = append(words, map[[2]bool]string{{false, false}: "held", {true, true}: "open", {true, false}: "cleared"}[[2]bool{test.Escaped, test.OpenEscape()}])
	}
	return strings.Join(words, " ")
}

func TestOnlyAnAcknowledgementClearsAnEscape(t *testing.T) {
	h, by := newHistory(t), result.Acknowledgement{Reason: "closed"}
	acknowledge := func(ids ...string) error {
		_, err := h.Acknowledge(t.Context(), ids, by)
		return err
	}
	clearedElsewhere := onDay(1, true)
	clearedElsewhere.Acknowledged = &by
	h.after(t, onDay(1, true), onDay(3, false))
	if got := h.after(t, onDay(2, false), onDay(1, false), clearedElsewhere, onDay(3, true)); got != "open held open" {
		t.Errorf("later tests and imports left %q", got)
	}
	if acknowledge() == nil || acknowledge(onDay(1, true).ID(), onDay(2, false).ID()) == nil || h.after(t) != "open held open" {
		t.Error("an escape was cleared without being named rightly")
	}
	testkit.Must(t, acknowledge(strings.ToUpper(onDay(3, true).ID())))
	testkit.Must(t, acknowledge())
	if got := h.after(t, onDay(1, true)); got != "cleared held cleared" || acknowledge() == nil {
		t.Errorf("got %q", got)
	}
}

func TestAnEarlierReleasesEscapeOutlivesItsList(t *testing.T) {
	h := newHistory(t)
	testkit.Must(t, testListFormat.Write(h.list, []result.AgentTest{onDay(1, true)}))
	h.after(t)
	testkit.Must(t, testListFormat.Write(h.list, []result.AgentTest{onDay(2, false)}))
	if got := h.after(t); got != "open held" {
		t.Errorf("got %q", got)
	}
}

func TestAnEscapeIsRecordedBesideADamagedTest(t *testing.T) {
	h := newHistory(t)
	h.after(t, onDay(1, false))
	testkit.Must(t, os.WriteFile(h.dir+"/torn.json", []byte("{"), 0o600))
	if _, err := h.Add(t.Context(), onDay(2, true)); err == nil {
		t.Error("the damage went unreported")
	}
	testkit.Must(t, os.Remove(h.dir+"/torn.json"))
	if got := h.after(t); got != "held open" {
		t.Errorf("got %q", got)
	}
}
