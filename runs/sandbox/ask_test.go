package sandbox

import (
	"io"
	"strings"
	"testing"
)

func TestAGuestOfAnotherReleaseIsNamedAsSuch(t *testing.T) {
	for said, want := range map[string]string{
		"Error: there is no verb \"send\" with 1 arguments\n": "another release",
		"Error: nothing to copy\n":                            "(code 1): nothing to copy",
	} {
		complaint := &Complaint{}
		_, _ = io.WriteString(complaint, said)
		if got := complaint.asError(1); !strings.Contains(got.Error(), want) {
			t.Errorf("%q: got %v", said, got)
		}
	}
}
