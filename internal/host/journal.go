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
	return "\nThe journal says:\n" + lastLines(lines, 10)
}

// Journal returns the distinct journal lines that match the filters. It returns none if journalctl fails,
// because its callers only use it to explain another error.
func Journal(ctx context.Context, since time.Time, filters ...string) []string {
	args := append([]string{"--quiet", "--no-pager", "--output=cat", "--lines=300", fmt.Sprintf("--since=@%d", since.Unix())}, filters...)
	output, err := Run(ctx, "journalctl", args...)
	if err != nil {
		return nil
	}
	return distinctMessages(output)
}

// distinctMessages drops repeated lines. It cuts a logfmt line down to its message first, so that a daemon's retries show once.
func distinctMessages(output string) []string {
	var distinct []string
	for line := range strings.Lines(output) {
		if message := logfmtMessage.FindString(line); message != "" {
			line = message
		}
		line = strings.TrimSpace(line)
		if !slices.Contains(distinct, line) {
			distinct = append(distinct, line)
		}
	}
	return distinct
}
