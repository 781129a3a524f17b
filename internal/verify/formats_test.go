package verify

import (
	"os"
	"testing"
)

func TestVersion1VerificationOpensWhole(t *testing.T) {
	const path = "testdata/verification-v1.json"
	sample, _ := os.ReadFile(path)
	value, _, err := Format.ReadNow(path)
	if again, _ := Format.Encode(value); err != nil || string(again) != string(sample) {
		t.Errorf("it came back as %s, %v", again, err)
	}
}
