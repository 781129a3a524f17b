package main

import (
	"crypto/ed25519"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/crypto/ssh"

	"sbx/internal/report/signed"
	"sbx/internal/result"
)

func TestReportScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata/report", WorkdirRoot: t.TempDir(), RequireExplicitExec: true, Setup: writeReports,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "only-json": onlyJSON},
	})
}

// writeReports gives a script reports signed by host.pub, and the stored samples, which another key signed.
func writeReports(env *testscript.Env) error {
	key, err := ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	if err != nil {
		return err
	}
	write := func(name string, data []byte) error {
		return os.WriteFile(filepath.Join(env.WorkDir, name), data, 0o644)
	}
	judged := func(finding result.Finding) result.Report {
		return result.Judge([]result.Result{{ID: "escape.host", Finding: finding}})
	}
	now, passed := time.Now(), judged(result.Passed("no answer"))
	for name, verification := range map[string]result.Verification{
		"pass.json":      {Time: now.Add(-48 * time.Hour), Report: passed},
		"fail.json":      {Time: now, Report: judged(result.Failed("it answered"))},
		"rehearsal.json": {Time: now, Report: passed, Rehearsal: true},
		"future.json":    {Time: now.Add(time.Hour), Report: passed},
	} {
		data, failure := signed.Seal(verification, key)
		err = errors.Join(err, failure, write(name, data))
	}
	return errors.Join(err, write("host.pub", ssh.MarshalAuthorizedKey(key.PublicKey())), os.CopyFS(env.WorkDir, os.DirFS("../../internal/report/signed/testdata")))
}
