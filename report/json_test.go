package report

import (
	"bytes"
	"testing"
)

func TestJSONCarriesNoRawTerminalControl(t *testing.T) {
	const hostile = "a\u009b2J\x1b\x7f\u202eé"
	var out bytes.Buffer
	if err := JSON(&out, hostile); err != nil || out.String() != `"a\u009b2J\u001b\u007f\u202eé"`+"\n" {
		t.Errorf("got %q, %v", &out, err)
	}
}

func TestAByteThatIsNotUTF8IsNotPassedOn(t *testing.T) {
	if got := string(PrintableJSON([]byte("\"\x9b2J\""))); got != "\"\ufffd2J\"" {
		t.Errorf("got %q", got)
	}
}
