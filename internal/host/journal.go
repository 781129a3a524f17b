package host

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

var logfmtMessage = regexp.MustCompile(`msg="(\\.|[^"])*"( error="(\\.|[^"])*")?`)

// JournalSince gives the last matching lines of the journal, ready to follow an error message.
func JournalSince(ctx context.Context, since time.Time, filters ...string) string {
	lines := Journal(ctx, since, filters...)
	if len(lines) == 0 {
		return ""
	}
	return "\nThe journal says:\n" + strings.Join(lines[max(0, len(lines)-10):], "\n")
}

// Journal gives the distinct lines that match. It serves to explain another failure, so it gives none if it fails itself.
func Journal(ctx context.Context, since time.Time, filters ...string) []string {
	args := append([]string{"--quiet", "--no-pager", "--output=cat", "--lines=300", fmt.Sprintf("--since=@%d", since.Unix())}, filters...)
	lines, err := Run(ctx, "journalctl", args...)
	if err != nil {
		return nil
	}
	var distinct []string
	for line := range strings.Lines(lines) {
		// A logfmt line is cut down to its message, so that a daemon's retries show once.
		if message := logfmtMessage.FindString(line); message != "" {
			line = message
		}
		if line = strings.TrimSpace(line); !slices.Contains(distinct, line) {
			distinct = append(distinct, line)
		}
	}
	return distinct
}
