//go:build linux

package examples

import (
	"strings"
	"testing"

	"sbx/lab"
)

func TestDockerfilePinsTheTestedCLI(t *testing.T) {
	if want := "ARG CLAUDE_VERSION=" + lab.ClaudeVersion + "\n"; !strings.Contains(string(read(t, "agent/Dockerfile")), want) {
		t.Errorf("it lacks %q", want)
	}
}
