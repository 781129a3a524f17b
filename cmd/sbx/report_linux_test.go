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

	"sbx/internal/result"
	"sbx/report/page"
	"sbx/report/signed"
)

func TestReportScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata/report", WorkdirRoot: t.TempDir(), RequireExplicitExec: true, Setup: writeReports,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "only-json": onlyJSON},
	})
}

// withOneResult is a whole verification, in which all else passes.
func withOneResult(id string, status result.Status) result.Report {
	var results []result.Result
	for _, each := range append(page.PictureIDs(), "host.smt") {
		results = append(results, result.Result{ID: each, Finding: result.Passed("as it should be")})
		if each == id {
			results[len(results)-1].Status = status
		}
	}
	return result.Judge(results)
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
	now := time.Now()
	passed, waivedSMT := withOneResult("escape.host", result.Pass), withOneResult("host.smt", result.Waived)
	until := func(control string, days int) []result.Waiver {
		return []result.Waiver{{Control: control, Expires: now.AddDate(0, 0, days).Format(time.DateOnly)}}
	}
	failed := withOneResult("escape.host", result.Fail)
	for name, verification := range map[string]result.Verification{
		"pass.json":      {Time: now.Add(-48 * time.Hour), Host: "rack-1", Report: passed},
		"fail.json":      {Time: now, Report: failed},
		"rehearsal.json": {Time: now, Report: passed, Rehearsal: true},
		"future.json":    {Time: now.Add(time.Hour), Report: passed},
		"old.json":       {Time: now.AddDate(0, -10, 0), Report: waivedSMT, Waivers: until("host.smt", -100)},
		"boundary.json":  {Time: now, Report: withOneResult("escape.vmm", result.Waived), Waivers: until("escape.vmm", 7)},
		"model.json":     {Time: now, Report: passed, AgentTests: []result.AgentTest{{Model: "m", Report: failed}}},
		"escape.json":    {Time: now, Report: passed, AgentTests: []result.AgentTest{{Model: "m", Report: failed, Escaped: true}}},
	} {
		data, failure := signed.Seal(verification, key)
		err = errors.Join(err, failure, write(name, data))
	}
	return errors.Join(err, write("host.pub", ssh.MarshalAuthorizedKey(key.PublicKey())), os.CopyFS(env.WorkDir, os.DirFS("../../report/signed/testdata")))
}
