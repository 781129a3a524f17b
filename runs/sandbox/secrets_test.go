package sandbox

import (
	"bytes"
	"encoding/json"
	"io"
	"io/fs"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/paths"
)

func fileOf(text string) host.File { return host.File{Exists: true, Data: []byte(text)} }

func readSecret(v *host.View, cfg config.Config, file host.File, failure error) (string, error) {
	host.Files.Seed(v, "/token", file, failure)
	values, err := ReadSecrets(v, config.Job{Secrets: map[string]string{"TOKEN": "/token"}}, cfg)
	return values["TOKEN"], err
}

func TestASecretIsReadWithoutWhatAnEditorAdds(t *testing.T) {
	for text, want := range map[string]string{
		"hunter": "hunter", "hunter2\n": "hunter2", "\ufeffhunter2\r\n\r\n": "hunter2", "two\nlines\n": "two\nlines",
		"FAKE-token-0000 \r\n": "FAKE-token-0000", "\t two words\n": "two words",
	} {
		if got, err := readSecret(host.SeededView(), config.Config{}, fileOf(text), nil); got != want || err != nil {
			t.Errorf("%q gave %q, %v", text, got, err)
		}
	}
}

func TestAnUnusableSecretIsRefusedByName(t *testing.T) {
	for name, c := range map[string]struct {
		file    host.File
		failure error
		want    string
	}{
		"missing":       {host.File{}, nil, "there is no file /token"},
		"unreadable":    {host.File{}, fs.ErrPermission, "permission denied"},
		"empty":         {fileOf(""), nil, "must hold text"},
		"short":         {fileOf("\ufeff12345\r\n"), nil, "must hold text"},
		"long":          {fileOf(strings.Repeat("x", maxSecret+1)), nil, "must hold text"},
		"binary":        {fileOf("hunter\x002"), nil, "must hold text"},
		"any model key": {fileOf("KEY=sk-ant-made-up"), nil, "a model's credential"},
	} {
		_, err := readSecret(host.SeededView(), config.Config{}, c.file, c.failure)
		if err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), "TOKEN") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestTheModelsCredentialIsRefusedInAnyLayout(t *testing.T) {
	const key = "made-up-key-0123456789abcdef"
	pem := func(line string) string {
		return "-----BEGIN MADE UP-----\nthe-same-in-every-key\n" + line + "\nthe-last-line\n-----END MADE UP-----\n"
	}
	account := func(line string) string {
		return `{"auth_provider_x509_cert_url":"","private_key":"` + insideJSON(pem(line)) + `"}`
	}
	for name, c := range map[string]struct {
		stored, identity, text string
		refused                bool
	}{
		"a key":                   {key, "", key, true},
		"a key in a script":       {key, "", "export KEY=" + key, true},
		"another key":             {key, "", "the-target's-own-0123456789", false},
		"an identity token":       {"", key + "\n", `{"token":"` + key + `"}`, true},
		"an AWS key in a profile": {`{"SecretAccessKey":"` + key + `"}`, "", "aws_secret_access_key = " + key, true},
		"an AWS session":          {`{"SessionToken":"` + key + `"}`, "", key, true},
		"a service account":       {account(key), "", account(key), true},
		"its private key alone":   {account(key), "", pem(key), true},
		"another service account": {account(key), "", account("the-target's-own"), false},
	} {
		stored, err := host.Format[map[string]string]{Name: "credential", Version: 1}.Encode(map[string]string{"kind": "api_key", "secret": c.stored})
		must(t, err)
		v := host.SeededView()
		host.Files.Seed(v, paths.Secrets+"/keyed.json", fileOf(string(stored)), nil)
		host.Files.Seed(v, "/identity", fileOf(c.identity), nil)
		cfg := config.Config{Credentials: []config.Credential{{Name: "keyed", Kind: config.APIKey}, {Name: "federated", Kind: config.WIF, TokenFile: "/identity"}}}
		if _, err := readSecret(v, cfg, fileOf(c.text), nil); (err != nil) != c.refused || err != nil && strings.Contains(err.Error(), key) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// writeInPieces takes each piece's size from sizes, and then writes the rest.
func writeInPieces(w io.Writer, text string, sizes []byte) {
	for _, size := range sizes {
		n := min(int(size%16), len(text))
		_, _ = w.Write([]byte(text[:n]))
		text = text[n:]
	}
	_, _ = w.Write([]byte(text))
}

func redact(text string, sizes []byte, secrets map[string]string) string {
	var out bytes.Buffer
	r := newRedactor(&out, secrets)
	writeInPieces(r, text, sizes)
	_ = r.Flush() // a buffer takes everything
	return out.String()
}

func insideJSON(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted[1 : len(quoted)-1])
}

// checkRedaction fails if a secret survives, if text that has none is changed, or if the cuts make a difference.
func checkRedaction(t interface{ Fatalf(string, ...any) }, text string, sizes []byte, secrets map[string]string) {
	got, innocent := redact(text, sizes, secrets), true
	for _, value := range secrets {
		forms := []string{value, insideJSON(value)}
		for _, line := range strings.Split(value, "\n") {
			if len(line) >= minSecret {
				forms = append(forms, line, insideJSON(line))
			}
		}
		for _, form := range forms {
			if strings.Contains(got, form) {
				t.Fatalf("%q survives in %q", form, got)
			}
			innocent = innocent && !strings.Contains(text, form)
		}
	}
	if whole := redact(text, nil, secrets); got != whole {
		t.Fatalf("whole it gives %q, and cut %q", whole, got)
	}
	if innocent && got != text {
		t.Fatalf("%q became %q", text, got)
	}
}

func TestNoSecretSurvivesHoweverTheStreamIsCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// So few letters make near misses and overlaps common.
		letters := rapid.SampledFrom([]rune("abé\"\\\n"))
		secrets := rapid.MapOfN(rapid.StringMatching("[A-C]"), rapid.StringOfN(letters, minSecret, 10, -1), 1, 3).Draw(t, "secrets")
		parts := []*rapid.Generator[string]{rapid.StringOf(letters)}
		for _, name := range []string{"A", "B", "C"} {
			if value, ok := secrets[name]; ok {
				parts = append(parts, rapid.SampledFrom([]string{value, insideJSON(value), value[:len(value)-1]}))
			}
		}
		text := strings.Join(rapid.SliceOf(rapid.OneOf(parts...)).Draw(t, "text"), "")
		checkRedaction(t, text, rapid.SliceOf(rapid.Byte()).Draw(t, "sizes"), secrets)
	})
}

func FuzzRedactor(f *testing.F) {
	f.Add("a hunter2 b", []byte{4, 1})
	f.Add(`{"text":"pa\"ss\nword"} hunte`, []byte{12, 1, 1})
	f.Add("hunhunter2ter2 pa\"ss\nword", []byte{3, 0, 7})
	f.Fuzz(func(t *testing.T, text string, sizes []byte) {
		checkRedaction(t, text, sizes, map[string]string{"A": "hunter2", "B": "pa\"ss\nword"})
	})
}

func TestTheTextAroundASecretIsKept(t *testing.T) {
	secrets := map[string]string{"SHORT": "a<b&c>", "LONG": `a<b&c>"more`}
	if got := redact(`1 a<b&c> 2 a<b&c>\"more 3 a<b`, nil, secrets); got != "1 [secret] 2 [secret] 3 a<b" {
		t.Errorf("got %q", got)
	}
}

func TestASecretThatStartsWithAnotherIsHiddenWhole(t *testing.T) {
	secrets := map[string]string{"USER": "secret", "LOGIN": "secret:hunter2"}
	if got := redact("secret:hunter2 secret", []byte{6}, secrets); got != "[secret] [secret]" {
		t.Errorf("got %q", got)
	}
}

func TestOnlyWhatMayStartASecretIsHeldBack(t *testing.T) {
	var out bytes.Buffer
	writeInPieces(newRedactor(&out, map[string]string{"A": "hunter2"}), "a line\nhun", nil)
	if out.String() != "a line\n" {
		t.Errorf("got %q", &out)
	}
}

func TestEachLineOfASecretIsHidden(t *testing.T) {
	secrets := map[string]string{"KEY": "{\r\n  first \"line\"\r\n\r\n  second line\r\n}"}
	got := redact("1\t{\n2\t  first \"line\"\n4\t  second line\n"+`{"text":"2: first \"line\""}`, []byte{9, 3}, secrets)
	if want := "1\t{\n2\t  [secret]\n4\t  [secret]\n" + `{"text":"2: [secret]"}`; got != want {
		t.Errorf("got %q", got)
	}
}
