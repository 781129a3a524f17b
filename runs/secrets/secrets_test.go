package secrets

import (
	"io/fs"
	"strings"
	"testing"

	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/testkit"
)

func fileOf(text string) host.File { return host.File{Exists: true, Data: []byte(text)} }

func readSecret(v *host.View, cfg config.Config, file host.File, failure error) (string, error) {
	host.Files.Seed(v, "/token", file, failure)
	values, err := Read(v, config.Job{Secrets: map[string]string{"TOKEN": "/token"}}, cfg)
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
		testkit.Must(t, err)
		v := host.SeededView()
		host.Files.Seed(v, paths.Secrets+"/keyed.json", fileOf(string(stored)), nil)
		host.Files.Seed(v, "/identity", fileOf(c.identity), nil)
		cfg := config.Config{Credentials: []config.Credential{{Name: "keyed", Kind: config.APIKey}, {Name: "federated", Kind: config.WIF, TokenFile: "/identity"}}}
		if _, err := readSecret(v, cfg, fileOf(c.text), nil); (err != nil) != c.refused || err != nil && strings.Contains(err.Error(), key) {
			t.Errorf("%s: %v", name, err)
		}
	}
}
