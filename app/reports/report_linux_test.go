package reports

import (
	"bytes"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"sbx/internal/result"
	"sbx/report"
)

func scratchReports(t *testing.T) store {
	dir := t.TempDir()
	return store{filepath.Join(dir, "reports"), filepath.Join(dir, "key")}
}

func verificationAt(hour int, finding result.Finding) result.Verification {
	return result.Verification{Time: time.Date(2026, 3, 1, hour, 0, 0, 0, time.UTC), Report: result.Judge([]result.Result{{ID: "host.kvm", Finding: finding}})}
}

func mustFile(t *testing.T, s store, v result.Verification) string {
	t.Helper()
	path, err := s.file(v)
	if err != nil {
		t.Error(err)
	}
	return path
}

var anyAge = report.Policy{MaxAge: math.MaxInt64}

func alwaysStands() error { return nil }

func TestReportsFiledAtOnceShareOneKey(t *testing.T) {
	s := scratchReports(t)
	var filers sync.WaitGroup
	for range 6 {
		filers.Go(func() { mustFile(t, s, verificationAt(9, result.Passed("yes"))) })
	}
	filers.Wait()
	files, _ := filepath.Glob(filepath.Join(s.dir, "2026*"))
	if len(files) != 12 {
		t.Errorf("got %q", files)
	}
	for _, file := range files {
		if _, err := Check(file, s.keyPath+".pub", anyAge); err != nil {
			t.Error(err)
		}
	}
	for _, path := range append(files, s.keyPath, s.dir) {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s is not private: %v", path, err)
		}
	}
}

func TestTheLatestReportIsTheHostsLastVerification(t *testing.T) {
	s := scratchReports(t)
	rehearsal := verificationAt(12, result.Passed("yes"))
	rehearsal.Rehearsal = true
	mustFile(t, s, rehearsal)
	if _, err := s.show("", Text, alwaysStands); err == nil {
		t.Error("a rehearsal was shown as the host's report")
	}
	mustFile(t, s, verificationAt(10, result.Passed("yes")))
	mustFile(t, s, verificationAt(9, result.Failed("after the clock was set back")))
	mustFile(t, s, rehearsal)
	if got, err := s.show("", Text, alwaysStands); err != nil || got.Review.Verdict != result.Fail || len(got.Warnings) > 0 {
		t.Errorf("got %+v, %v", got.Review, err)
	}

	if err := os.WriteFile(s.path("torn", JSON), []byte("{"), 0o600); err != nil {
		t.Fatal(err)
	}
	listed, err := s.list()
	var names []string
	for _, each := range listed {
		names = append(names, each.Name)
	}
	want := []string{"20260301T090000Z", "20260301T100000Z", "20260301T120000Z-rehearsal", "20260301T120000Z-rehearsal-2", "torn"}
	if err != nil || !slices.Equal(names, want) || !listed[0].Latest || listed[1].Latest || !listed[2].Rehearsal || listed[4].Problem == "" {
		t.Errorf("got %+v, %v", listed, err)
	}
}

func TestShowingAReportThatDoesNotStand(t *testing.T) {
	s := scratchReports(t)
	mustFile(t, s, verificationAt(9, result.Passed("yes")))
	mustFile(t, s, verificationAt(10, result.Passed("yes")))
	for name, want := range map[string]string{"": "does not stand (the kernel changed)", "20260301T090000Z": "not this host's last"} {
		got, err := s.show(name, HTML, func() error { return errors.New("the kernel changed") })
		if err != nil || !strings.Contains(strings.Join(got.Warnings, ""), want) || !bytes.HasPrefix(got.Data, []byte("<!DOCTYPE")) {
			t.Errorf("%q: got %q, %v", name, got.Warnings, err)
		}
	}
	if _, err := s.show("../reports/20260301T090000Z", JSON, alwaysStands); err == nil {
		t.Error("a path was taken as a name")
	}
}

func TestALapsedPassSaysSoInEachForm(t *testing.T) {
	s := scratchReports(t)
	stored := mustFile(t, s, verificationAt(9, result.Passed("yes")))
	drifted := func() error { return errors.New("the kernel changed") }
	for _, format := range []Format{Text, JSON, HTML} {
		got, err := s.show("", format, drifted)
		sent := filepath.Join(t.TempDir(), "sent")
		if err := errors.Join(err, os.WriteFile(sent, got.Data, 0o600)); err != nil {
			t.Fatal(err)
		}
		if got.Review.Headline() != "LAPSED" || !bytes.Contains(got.Data, []byte("the kernel changed")) {
			t.Errorf("%s: got %q:\n%s", format, got.Review.Headline(), got.Data)
		}
		if checked, err := Check(sent, s.keyPath+".pub", anyAge); err != nil || checked.Accepted || checked.Objections[0].Code != "lapsed" {
			t.Errorf("%s: got %+v, %v", format, checked.Objections, err)
		}
	}

	filed, err := os.ReadFile(stored)
	if err := errors.Join(err, os.WriteFile(stored, bytes.Replace(filed, []byte("yes"), []byte("aye"), 1), 0o600)); err != nil {
		t.Fatal(err)
	}
	if _, err := s.show("", JSON, drifted); err == nil || !strings.Contains(err.Error(), "altered") {
		t.Errorf("an altered report was signed anew: %v", err)
	}
}

func TestABadKeyIsKeptAndNoEarlierPassStandsIn(t *testing.T) {
	for want, spoil := range map[string]func(path string) error{
		"not an Ed25519 key":  func(path string) error { return os.WriteFile(path, []byte("torn"), 0o600) },
		"open to other users": func(path string) error { return os.Chmod(path, 0o640) },
	} {
		s := scratchReports(t)
		mustFile(t, s, verificationAt(9, result.Passed("yes")))
		if err := spoil(s.keyPath); err != nil {
			t.Fatal(err)
		}
		if _, err := s.file(verificationAt(10, result.Failed("no"))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if _, err := s.show("", Text, alwaysStands); err == nil {
			t.Error("the earlier pass is still the latest")
		}
	}
}

func TestTheKeyCanBePinnedBeforeTheFirstReport(t *testing.T) {
	s := scratchReports(t)
	key, err := s.publicKey()
	pinned := filepath.Join(t.TempDir(), "host.pub")
	if err := errors.Join(err, os.WriteFile(pinned, []byte(key.PublicKey), 0o600)); err != nil {
		t.Fatal(err)
	}
	if checked, err := Check(mustFile(t, s, verificationAt(9, result.Passed("yes"))), pinned, anyAge); err != nil || checked.Key != key.Fingerprint {
		t.Errorf("got %q, %v", checked.Key, err)
	}
}
