package signed

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"
	"pgregory.net/rapid"

	"sbx/internal/result"
	"sbx/report"
)

var sampleTime = time.Date(2026, 3, 1, 9, 30, 0, 0, time.UTC)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func testKey(seed byte) ssh.Signer {
	return must(ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize))))
}

func sampleKey() ssh.PublicKey { return must(ReadKey("testdata/report-v1.pub")) }

func sampleFiles() []File {
	return []File{must(Read("testdata/report-v1.json")), must(Read("testdata/report-v1.html"))}
}

func sample() result.Verification {
	return must(sampleFiles()[0].Authenticate(sampleKey())).Verification
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func TestVersion1StillOpens(t *testing.T) {
	for _, file := range sampleFiles() {
		d := must(file.Authenticate(sampleKey()))
		got := []string{d.Host, d.Time.String(), string(d.Verdict), d.Results[1].Found, d.Results[1].Reason, d.Components[0].Version,
			d.Scopes["acme"][1], d.Waivers[0].Expires, d.Risks[0].ID, d.AgentTests[0].Results[0].ID, d.Fingerprint["kata.version"], d.SigningKey}
		want := []string{"sample-host", sampleTime.String(), "pass", "SMT is on", "Sibling threads share caches, so one guest can spy on another.", "4.3.1",
			"10.0.3.0/24:8080", "2026-06-30", "jailer", "agent.contained", "4.3.1", ssh.FingerprintSHA256(sampleKey())}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", file.Name, diff)
		}
	}
}

func TestEachVersionOpensWhole(t *testing.T) {
	for name, key := range map[string]ssh.PublicKey{
		"report-v1.json": sampleKey(), "whole-v1.json": must(ReadKey("testdata/whole-v1.pub")), "report-v2.json": testKey(1).PublicKey(),
	} {
		file := must(Read("testdata/" + name))
		opened := must(json.MarshalIndent(must(file.Authenticate(key)), "", "  "))
		if diff := cmp.Diff(string(file.Data), string(opened)+"\n"); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestVersion2IsWhatIsWritten(t *testing.T) {
	file := must(Read("testdata/report-v2.json"))
	if diff := cmp.Diff(string(file.Data), string(must(must(file.Authenticate(testKey(1).PublicKey())).Seal(testKey(1))))); diff != "" {
		t.Error(diff)
	}
}

func TestAWholeVersion1PassIsAcceptedInItsDay(t *testing.T) {
	checked, err := must(Read("testdata/whole-v1.json")).Check(must(ReadKey("testdata/whole-v1.pub")), report.Policy{}, sampleTime)
	if err != nil || !checked.Accepted {
		t.Errorf("got %+v, %v", checked.Objections, err)
	}
}

func TestSealKeepsHostileTextAndDisarmsIt(t *testing.T) {
	v := sample()
	v.Results[0].Found = "\x1b[2J\r\x7f\u009b\u202e\"\n  \"signature\": \"AAAA\""
	data := must(Seal(v, testKey(1)))
	if bytes.ContainsAny(data, "\x1b\r\x7f\u009b\u202e") {
		t.Error("a control is in the file unescaped")
	}
	if diff := cmp.Diff(v, must(File{"r", data}.Authenticate(testKey(1).PublicKey())).Verification); diff != "" {
		t.Error(diff)
	}
}

func TestAnyChangedByteIsRefused(t *testing.T) {
	files, key := sampleFiles(), sampleKey()
	rapid.Check(t, func(t *rapid.T) {
		data := slices.Clone(files[rapid.IntRange(0, 1).Draw(t, "form")].Data)
		at, b := rapid.IntRange(0, len(data)-1).Draw(t, "at"), byte(rapid.IntRange(1, 255).Draw(t, "byte"))
		switch rapid.SampledFrom([]string{"change", "insert", "delete", "append", "cut"}).Draw(t, "edit") {
		case "change":
			data[at] ^= b
		case "insert":
			data = slices.Insert(data, at, b)
		case "delete":
			data = slices.Delete(data, at, at+1)
		case "append":
			data = append(data, b)
		case "cut":
			data = data[:at]
		}
		if _, err := (File{"r", data}).Authenticate(key); err == nil {
			t.Fatal("accepted")
		}
	})
}

func withSignature(data, blob []byte) File {
	message, _, at := split(data)
	return File{"r", slices.Insert(message, at, base64.StdEncoding.AppendEncode(nil, blob)...)}
}

// The signature is the one part that it cannot cover itself.
func TestASignatureHasOneSpelling(t *testing.T) {
	data, key := sampleFiles()[0].Data, sampleKey()
	_, encoded, _ := split(data)
	blob := must(base64.StdEncoding.AppendDecode(nil, encoded))
	for bit := range len(blob) * 8 {
		changed := slices.Clone(blob)
		changed[bit/8] ^= 1 << (bit % 8)
		if _, err := withSignature(data, changed).Authenticate(key); err == nil {
			t.Errorf("accepted with bit %d changed", bit)
		}
	}
	padded := must(sshsig.ParseSignature(blob))
	padded.Signature.Rest = []byte("a passenger")
	_, err := withSignature(data, padded.Marshal()).Authenticate(key)
	wantError(t, err, "signature is damaged")
}

func TestRefusalsNameTheCause(t *testing.T) {
	for _, file := range sampleFiles() {
		text := string(file.Data)
		unsigned, _, _ := split(file.Data)
		for want, changed := range map[string]string{
			"altered after":          strings.Replace(text, "SMT is on", "SMT is off", 1),
			"CRLF":                   strings.ReplaceAll(text, "\n", "\r\n"),
			"byte order mark":        "\ufeff" + text,
			"white space at its end": strings.TrimSpace(text),
			"UTF-16":                 "\xff\xfe" + text,
			"unsigned":               string(unsigned),
			"was reformatted":        strings.ReplaceAll(text, "\n", ""),
			"and yours is SHA256":    string(must(Sign(file.Data, testKey(2)))),
		} {
			_, err := File{"r", []byte(changed)}.Authenticate(sampleKey())
			wantError(t, err, want)
		}
	}
}

func TestASignatureForAnotherPurposeIsRefused(t *testing.T) {
	message, _, _ := split(sampleFiles()[0].Data)
	signature := must(sshsig.Sign(bytes.NewReader(message), testKey(1), sshsig.HashSHA512, "file"))
	_, err := withSignature(message, signature.Marshal()).Authenticate(testKey(1).PublicKey())
	wantError(t, err, "do not trust it")
}

func TestAmbiguousReportsAreRefusedEvenIfSigned(t *testing.T) {
	text := string(sampleFiles()[0].Data)
	edit := func(old, changed string) string { return strings.Replace(text, old, changed, 1) }
	for _, c := range []struct{ text, want string }{
		{edit(`"verdict"`, `"verdict": "fail", "verdict"`), `"verdict" twice`},
		{edit(`"verdict"`, `"verdict": "fail", "Verdict"`), `"verdict" twice`},
		{edit(`"status"`, `"status": "fail", "\u017ftatus"`), `"status" twice`},
		{edit(`"acme"`, `"acme": [], "acme"`), `"acme" twice`},
		{text + text, "follows the end"},
		{text + "}", "follows the end"},
		{edit(`"host"`, `"approved": true, "host"`), "unknown field"},
		{edit(`"version": 1`, `"version": 3, "more": 1`), "use a newer sbx"},
		{edit(`"format": "sbx-report"`, `"format": "plan"`), "not an sbx report"},
		{edit(`"status": "pass"`, `"status": "fail"`), "does not follow"},
		{edit(`"verdict": "pass"`, `"verdict": "warn"`), "does not follow"},
		{edit(`"version": 1`, `"version": 2, "waived_boundary": ["escape.vmm"]`), "waived_boundary does not follow"},
		{edit(`"status": "pass"`, `"status": "fine"`), "unknown status"},
		{edit(`"time": "2026-03-01T09:30:00Z",`, ""), "no time"},
	} {
		_, err := File{"r", must(Sign([]byte(c.text), testKey(1)))}.Authenticate(testKey(1).PublicKey())
		wantError(t, err, c.want)
	}
	if _, _, err := (File{"r", []byte(edit(`"acme"`, `"Acme": [], "acme"`))}).Open(); err != nil {
		t.Errorf("scopes may differ by case alone: %v", err)
	}
}

func TestSizeIsLimited(t *testing.T) {
	path := filepath.Join(t.TempDir(), "large")
	if err := os.WriteFile(path, make([]byte, MaxSize+1), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := Read(path)
	wantError(t, err, "larger than")
	_, err = Sign(Page(nil, make([]byte, MaxSize)), testKey(1))
	wantError(t, err, "larger than")
}

func TestAge(t *testing.T) {
	for _, c := range []struct {
		age, maxAge time.Duration
		want        string
	}{
		{time.Hour, time.Hour, ""}, {time.Hour + time.Second, time.Hour, "stale"},
		{report.DefaultMaxAge, 0, ""}, {report.DefaultMaxAge + time.Second, 0, "over 30d ago"}, {1000 * time.Hour, 0, "--max-age 42d"},
		{-time.Minute, 0, ""}, {-time.Hour, 0, "future"}, {-time.Hour, 2 * time.Hour, "future"},
	} {
		checked, err := sampleFiles()[0].Check(sampleKey(), report.Policy{MaxAge: c.maxAge}, sampleTime.Add(c.age))
		if c.want != "" {
			wantError(t, err, c.want)
		} else if err != nil || !checked.Authentic {
			t.Errorf("age %v: got %v", c.age, err)
		}
	}
}

func FuzzFile(f *testing.F) {
	key := testKey(1)
	reportJSON := must(Seal(result.Verification{Time: sampleTime, Report: result.Judge(sample().Results[:1])}, key))
	page := must(Sign(Page(reportJSON, []byte("<p>pass")), key))
	f.Add(reportJSON)
	f.Add(page)
	f.Fuzz(func(t *testing.T, data []byte) {
		file := File{"r", data}
		if d, _, err := file.Open(); err == nil && d.Verdict != result.Fail && len(result.Unacceptable(d.Results)) > 0 {
			t.Error("a report with a failure opened as a pass")
		}
		if _, err := file.Authenticate(key.PublicKey()); (err == nil) != (bytes.Equal(data, reportJSON) || bytes.Equal(data, page)) {
			t.Errorf("got %v", err)
		}
	})
}
