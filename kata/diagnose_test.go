package kata

import (
	"errors"
	"strings"
	"testing"
)

func TestAFailedBootGetsOneCauseAndItsLine(t *testing.T) {
	failure := errors.New("timed out connecting to hybrid vsocket")
	got := Diagnose(failure, "the agent is slow", "write /x: no space left on device", "failed to connect to firecracker")
	advice, line, _ := strings.Cut(got.Error(), "\n")
	if !strings.Contains(advice, "is full") || line != "The line that shows it: write /x: no space left on device" || !errors.Is(got, failure) {
		t.Errorf("got %q", got)
	}
}

func TestWhatEveryBootLogsIsNoCause(t *testing.T) {
	got := Diagnose(errors.New("failed to create shim task: create container timeout: 1f8e"),
		`msg="getting vm status failed" error="dial unix /run/vc/firecracker/1f8e/root/run/firecracker.socket: connect: no such file or directory"`)
	if !strings.Contains(got.Error(), "agent never answered") {
		t.Errorf("got %v", got)
	}
}
