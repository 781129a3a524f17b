package signed

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/text/encoding/unicode"
)

func keyLine(key ssh.PublicKey) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}

func TestKeysAsPeopleSaveThem(t *testing.T) {
	want := testKey(1).PublicKey()
	line := keyLine(want)
	for _, text := range []string{
		line, line + " a comment\n", "\ufeff" + line + "\r\n", "# pinned in March\r\n\r\n  " + line + "  \r\n", "# note\r" + line + "\r",
		"host " + line, "a@example.com,b@example.com\t" + line + " comment", `host namespaces="git,sbx-report" ` + line,
		must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(line + "\r\n")),
	} {
		if got, err := parseKey([]byte(text)); err != nil || !bytes.Equal(got.Marshal(), want.Marshal()) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestKeysThatAreRefused(t *testing.T) {
	line := keyLine(testKey(1).PublicKey())
	other := must(ssh.NewPublicKey(&must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)).PublicKey))
	for text, want := range map[string]string{
		"":                                      "holds 0 keys",
		"-----BEGIN OPENSSH PRIVATE KEY-----\n": "private key",
		line + "\n" + keyLine(sampleKey()):      "holds 2 keys",
		"\n" + line[:40]:                        "line 2 is not an OpenSSH public key",
		string(sampleFiles()[0].Data):           "line 1 is not",
		keyLine(other):                          "type ecdsa",
		`host namespaces="git" ` + line:         "limits the key",
		`host namespaces="sbx-report,!sbx-*" ` + line: "limits the key",
		`host valid-before="20200101" ` + line:        "limits the key",
		"host cert-authority " + line:                 "limits the key",
	} {
		_, err := parseKey([]byte(text))
		wantError(t, err, want)
	}
}
