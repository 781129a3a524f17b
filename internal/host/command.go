package host

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// systemPath is searched instead of the caller's PATH, which root should not trust.
const systemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// Programs finds an installed program by name, or gives "".
var Programs = NewKeyed(func(_ *View, name string) (string, error) { return findProgram(name), nil })

func findProgram(name string) string {
	for _, dir := range filepath.SplitList(systemPath) {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path
		}
	}
	return ""
}

// Run runs a system program and returns its standard output, trimmed. If the program fails, the error holds the
// last lines of its standard error. If it is not installed, the error wraps fs.ErrNotExist.
func Run(ctx context.Context, name string, args ...string) (string, error) {
	return RunWithInput(ctx, "", name, args...)
}

// RunWithInput is Run with a standard input.
func RunWithInput(ctx context.Context, input, name string, args ...string) (string, error) {
	path := findProgram(name)
	if path == "" {
		return "", fmt.Errorf("run %s: %w", name, fs.ErrNotExist)
	}
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env = append(os.Environ(), "PATH="+systemPath, "LC_ALL=C", "DEBIAN_FRONTEND=noninteractive", "NEEDRESTART_SUSPEND=1")
	cmd.Stdin = strings.NewReader(input)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		lines := strings.Split(strings.TrimSpace(stderr.String()), "\n")
		return "", fmt.Errorf("%s %s: %w: %s", name, strings.Join(args, " "), err, lastLines(lines, 12))
	}
	return strings.TrimSpace(string(out)), nil
}

// lastLines joins the last n lines.
func lastLines(lines []string, n int) string { return strings.Join(lines[max(0, len(lines)-n):], "\n") }
