//go:build linux

package lab

import "testing"

func TestUnknownSuiteIsRefused(t *testing.T) {
	if _, err := systemOf("../sid"); err == nil {
		t.Error("got a system")
	}
}
