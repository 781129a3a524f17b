//go:build linux

package vm

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
)

// Tool prepares a program of the outer machine that dies when this process does.
func Tool(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	// Its own process group keeps Ctrl-C from reaching it before the lab can tidy up.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	return cmd
}

// RunTool runs cmd quietly; the error carries the end of what it printed.
func RunTool(cmd *exec.Cmd) error {
	if printed, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd.Args[0], err, lastLines(string(printed)))
	}
	return nil
}

func lastLines(text string) string {
	const count = 20
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-count):], "\n")
}
