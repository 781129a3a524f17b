package store

import (
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"sbx/internal/config"
	"sbx/internal/host"
)

var client = netip.MustParseAddr("172.30.0.9")

func sample(t *testing.T, name string) string {
	data, err := os.ReadFile("testdata/v1/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func write(t *testing.T, path, text string) string {
	if err := host.WriteFile(path, strings.NewReader(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestThePolicySampleIsWhatAnyOrderGives(t *testing.T) {
	policy := NewPolicy(config.Config{
		Network:     config.Network{Subnet: netip.MustParsePrefix("172.30.0.0/24")},
		Scopes:      []config.Scope{{Name: "acme", Allow: []string{"a.test:443", "10.0.3.0/24:8080", "a.test:443"}}},
		Credentials: []config.Credential{{Name: "main", Kind: config.APIKey}},
	})
	read, _, err := PolicyFormat.Read(host.NewView(t.Context()), "testdata/v1/policy.json")
	if !reflect.DeepEqual(read, policy) || policy.String() != sample(t, "policy.json") {
		t.Errorf("read %v (%v), made %v", read, err, policy)
	}
}

func TestTheRegistrationSampleIsReadBesideDamagedOnes(t *testing.T) {
	root := Root(t.TempDir())
	write(t, root.grantPath("r1"), sample(t, "r1.json"))
	write(t, root.grantPath("copy"), sample(t, "r1.json"))
	write(t, root.grantPath("damaged"), "{")
	all, err := root.Registrations(host.NewView(t.Context()))
	if len(all) != 1 || !reflect.DeepEqual(all[0].Grant, Grant{"r1", client, "acme", "main", 400, nil}) || !all[0].Accepts("sbx-sample") || all[0].Accepts("") {
		t.Errorf("got %+v, %v", all, err)
	}
}

func TestARegistrationIsStoredAsItsVersion2Sample(t *testing.T) {
	root := Root(t.TempDir())
	grant := Grant{"r1", client, "acme", "main", 400, []string{"claude-sonnet-5"}}
	if err := root.Grant(host.NewView(t.Context()), grant, "sbx-sample"); err != nil {
		t.Fatal(err)
	}
	stored, _ := os.ReadFile(root.grantPath("r1"))
	want, _ := os.ReadFile("testdata/v2/r1.json")
	all, err := root.Registrations(host.NewView(t.Context()))
	if string(stored) != string(want) || len(all) != 1 || !reflect.DeepEqual(all[0].Grant, grant) {
		t.Errorf("stored %s, and read %+v, %v", stored, all, err)
	}
}

func TestTheEndOfALogHoldsOnlyWholeLines(t *testing.T) {
	line := sample(t, "egress.jsonl")
	path := write(t, filepath.Join(t.TempDir(), "log"), strings.Repeat(line, 3))
	for size := range 4 * len(line) {
		if got, err := ReadLogEnd(path, int64(size)); len(got) != size/len(line) || err != nil {
			t.Fatalf("%d bytes hold %d lines, %v", size, len(got), err)
		}
	}
}

func TestReadLog(t *testing.T) {
	line, path := sample(t, "egress.jsonl"), filepath.Join(t.TempDir(), "log")
	want := []LogLine{{
		Format: 1, Time: time.Date(2027, 1, 1, 10, 0, 0, 0, time.UTC), Run: "r1", Client: client, Method: "CONNECT",
		Target: "b.test:443", Status: 403, Decision: Denied, Reason: "out of scope", ResponseBytes: 31, Milliseconds: 1,
	}}
	if got, err := ReadLog(write(t, path, line+line[:40])); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	for _, bad := range []string{"x\n", strings.Replace(line, `"format":1`, `"format":2`, 1), strings.Repeat(" ", maxLine) + line} {
		if _, err := ReadLog(write(t, path, line+bad)); err == nil || !strings.Contains(err.Error(), "line 2") {
			t.Errorf("%.30q: got %v", bad, err)
		}
	}
}
