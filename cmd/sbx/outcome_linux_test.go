package main

import (
	"testing"

	"sbx/internal/result"
)

func TestOnlyAPassExitsWithZero(t *testing.T) {
	for verdict, want := range map[result.Status]error{result.Pass: nil, result.Fail: exitFailed, result.Untested: exitFailed, "": exitFailed} {
		if got := exitFor(result.Report{Verdict: verdict}); got != want { //nolint:errorlint // nil is one of the answers
			t.Errorf("%q gave %v", verdict, got)
		}
	}
}
