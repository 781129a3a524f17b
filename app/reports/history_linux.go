package reports

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"sbx/app/workflow"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/report/signed"
)

// maxReason is in bytes.
const maxReason = 2000

// Acknowledge clears escapes in the name of whoever ran sudo. The next verification signs that, and runs wait for it.
func Acknowledge(ctx context.Context, h workflow.Host, ids []string, reason string) ([]result.AgentTest, error) {
	reason = strings.TrimSpace(reason)
	if reason == "" || len(reason) > maxReason {
		return nil, fmt.Errorf("--reason: say how it got out and what closed that way, in at most %d bytes. Every later report shows it", maxReason)
	}
	if err := h.RequireRoot(); err != nil {
		return nil, err
	}
	hostname, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	by := cmp.Or(os.Getenv("SUDO_USER"), "root") + "@" + hostname
	return h.Verifications().History().Acknowledge(ctx, ids, result.Acknowledgement{Time: h.Now().UTC(), By: by, Reason: reason})
}

// Imported is what a report added to this host's agent tests.
type Imported struct {
	Added []result.AgentTest `json:"added"`
	Known int                `json:"known"` // tests that the host had already
}

// Import takes in the agent tests of a report that the key at keyPath signed. It removes nothing, and clears no escape that the host knows of.
func Import(ctx context.Context, h workflow.Host, path, keyPath string) (Imported, error) {
	if err := h.RequireRoot(); err != nil {
		return Imported{}, err
	}
	tests, err := testsIn(path, keyPath, h.Now())
	if err != nil {
		return Imported{}, err
	}
	if err := os.MkdirAll(h.Root.Join(paths.State), 0o700); err != nil {
		return Imported{}, err
	}
	added, err := h.Verifications().History().Add(ctx, tests...)
	return Imported{Added: append([]result.AgentTest{}, added...), Known: len(tests) - len(added)}, err
}

func testsIn(path, keyPath string, now time.Time) ([]result.AgentTest, error) {
	key, err := signed.ReadKey(keyPath)
	if err != nil {
		return nil, err
	}
	document, err := openReport(path, key)
	if err != nil {
		return nil, err
	}
	if len(document.AgentTests) == 0 {
		return nil, errors.New(path + " holds no agent test: import the report of sbx rehearse --agent, or a later verification of that host")
	}
	origin := &result.Origin{Host: document.Host, Key: ssh.FingerprintSHA256(key)}
	for i, test := range document.AgentTests {
		// It would outrank an escape that came after it.
		if !test.Escaped && test.Time.After(now.Add(5*time.Minute)) {
			return nil, fmt.Errorf("%s: the test of %s is dated in the future: set that host's clock or this one right", path, test.Model)
		}
		document.AgentTests[i].Imported = origin
	}
	return document.AgentTests, nil
}
