package report

import "testing"

func TestNoCellBreaksATable(t *testing.T) {
	header := []string{"ID", "STATE"}
	for want, rows := range map[string][][]string{
		"ID  STATE\n": nil,
		"ID     STATE\na b c  done\nd      \ufffd[2J\n": {{"a\tb\nc", "done"}, {"d", "\x1b[2J"}},
	} {
		if got := printed(false, func(p Printer) { p.Table(header, rows) }); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
