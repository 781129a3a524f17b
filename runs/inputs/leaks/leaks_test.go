package leaks

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"pgregory.net/rapid"
)

// noise is letters and digits that look random, and are the same for the same seed.
func noise(seed any, length int) (text string) {
	for len(text) < length {
		digest := sha256.Sum256(fmt.Append(nil, seed, text))
		text += strings.NewReplacer("+", "", "/", "").Replace(base64.RawStdEncoding.EncodeToString(digest[:]))
	}
	return text[:length]
}

var token = "ghp" + "_" + noise(0, 36)

func privateKey(lines int) string {
	text := "-----BEGIN PRIVATE" + " KEY-----\n"
	for i := range lines {
		text += noise(i, 64) + "\n"
	}
	return text + "-----END PRIVATE" + " KEY-----\n"
}

func scan(name, content string) []Match { return new(Scanner).Scan(File{Name: name}, []byte(content)) }

func utf16LE(text string) (encoded string) {
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		encoded += string([]byte{byte(unit), byte(unit >> 8)})
	}
	return encoded
}

func TestWhatIsFound(t *testing.T) {
	square := "EAA" + "A" + noise(1, 60)
	for _, c := range []struct{ name, content, want string }{
		{"a", "x\n" + token, "github-pat live 2"},
		{"a.png", "\x00\x01" + token + "\x00", "github-pat live 1"},
		{"a", token + " // gitleaks:allow", "github-pat live 1"},
		{"a", utf16LE("x\r\n" + token), "github-pat live 2"},
		{"a", "<a>sk-" + "ant-oat01-" + noise(0, 95) + "</a>", "anthropic-token live 1"},
		{"a", `{"private_key": "` + strings.ReplaceAll(privateKey(26), "\n", `\n`) + `"}`, "gcp-service-account live 1"},
		{"a", "AWS_SECRET_ACCESS_KEY=" + noise(0, 40), "aws-secret-access-key live 1"},
		{"a", square + "\n", "square-access-token live 1"},
		{"a", privateKey(200), "private-key 1"},
		{"a.yml", "db: postgres://app:" + noise(0, 12) + "@db/app", "url-password 1"},
		{"A.YAML", "password: " + noise(2, 20), "generic-api-key 1"},
		{".ENV.local", "A=b", ByName + " 0"},
		{"master.key", "0123456789abcdef", ByName + " 0"},
		{"a.key", "\x30\x82\x01", ByName + " 0"},
		{".npmrc", "//registry.test/:_authToken=short", ByName + " 0"},

		{"a", "ghp" + "_" + strings.Repeat("x", 36), ""},
		{"a", "AKIA" + "IOSFODNN7EXAMPLE", ""},
		{"a", noise(0, 64) + "\n" + square + "\n", ""},
		{"a.yml", "public_key: " + noise(2, 20), ""},
		{"a.c", "password = " + noise(0, 20) + ";", ""},
		{"a.yml", "db: postgres://app:${DB_PASSWORD}@db/app", ""},
		{"a.o", "\x7fELF" + privateKey(2), ""},
		{".env", "\ufeff\r\n", ""},
		{".env.example", "A=b", ""},
		{"PROTOCOL.key", "\ufeffThis document describes the format of a key.", ""},
		{"PROTOCOL.key", utf16LE("This document describes the format of a key."), ""},
		{"signing.key", "-----BEGIN PGP PUBLIC KEY BLOCK-----\n", ""},
		{".npmrc", "package-lock=false\n//registry.test/:_authToken=${NPM_TOKEN}", ""},
	} {
		var got string
		if matches := scan(c.name, c.content); len(matches) > 0 {
			got = fmt.Sprint(matches[0].Rule, map[Class]string{Unknown: " ", Live: " live "}[matches[0].Class], matches[0].Line)
		}
		if got != c.want {
			t.Errorf("%s, %.40q: got %q, want %q", c.name, c.content, got, c.want)
		}
	}
}

// An upgrade of gitleaks must not bring a rule that this engine would pass over, or take away one that it names.
func TestEveryRuleCanBeApplied(t *testing.T) {
	var ids []string
	for _, r := range loadRules().rules {
		ids = append(ids, r.ID)
		if r.regex().MatchString("") || r.path() == nil || len(r.Keywords) == 0 || r.run().length > contextAfter-contextBefore/2 {
			t.Errorf("%s: keywords %q, a run of %d", r.ID, r.Keywords, r.run().length)
		}
		for _, a := range r.Allowlists {
			a.allows(hit{}) // compiles it
		}
	}
	for _, id := range slices.Concat(unknownRules, settingsRules) {
		if !slices.Contains(ids, id) {
			t.Errorf("there is no rule %s", id)
		}
	}
}

func TestEveryMatchOfARuleHoldsItsRun(t *testing.T) {
	for _, r := range loadRules().rules {
		samples := rapid.StringMatching(strings.ReplaceAll(r.Regex, `\b`, ""))
		for seed := range 5 {
			// Case folding lets the Kelvin sign stand for a K, which no provider does.
			sample := strings.NewReplacer("\u212a", "K", "\u017f", "s").Replace(samples.Example(seed))
			if !r.run().isIn([]byte(sample)) {
				t.Errorf("%s: %q has no run of %d", r.ID, sample, r.run().length)
			}
		}
	}
}

func TestKeywordsAreFoundAsAPlainSearchFindsThem(t *testing.T) {
	rules := []*rule{{Keywords: []string{"ab", "ab-"}}, {Keywords: []string{"b-a", "aaaa"}}}
	index := indexKeywords(rules)
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching("[abAB!\"m-]{0,30}").Draw(t, "text") + " " // ! " and m have the low bits of a, b and -
		from := rapid.IntRange(0, len(text)).Draw(t, "from")
		to := rapid.IntRange(from, len(text)).Draw(t, "to")
		var got, want []string
		index.find([]byte(text), from, to, func(k keyword, at int) { got = append(got, fmt.Sprint(at, string(k.text))) })
		for at := from; at < to; at++ {
			for _, word := range slices.Concat(rules[0].Keywords, rules[1].Keywords) {
				if strings.HasPrefix(strings.ToLower(text[at:]), word) {
					want = append(want, fmt.Sprint(at, word))
				}
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestASecretIsFoundOnceWhereverAChunkEnds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secret := rapid.SampledFrom([]string{token, privateKey(100), "sk-" + "ant-oat01-" + noise(0, 95)}).Draw(t, "secret")
		edge := rapid.SampledFrom([]int{chunkSize, chunkSize - maxSecretSize, chunkSize - maxSecretSize - contextBefore}).Draw(t, "edge")
		lines := edge - rapid.IntRange(-2, len(secret)+2).Draw(t, "before the edge")
		text := []byte(strings.Repeat("\n", lines) + secret + strings.Repeat("\n", maxSecretSize))
		var s Scanner
		s.Start(File{})
		for piece := range slices.Chunk(text, rapid.IntRange(1000, len(text)).Draw(t, "piece")) {
			_, _ = s.Write(piece)
		}
		want := scan("", secret)
		want[0].Line += lines
		if !slices.Equal(s.Finish(), want) {
			t.Fatalf("got %v, want %v", s.matches, want)
		}
	})
}

func TestAFileOfSecretsTakesBoundedMemory(t *testing.T) {
	var text strings.Builder
	for i := range 2 * maxMatches {
		fmt.Fprintf(&text, "ghp"+"_%s\n", noise(i, 36))
	}
	if matches := scan("a", text.String()); len(matches) != maxMatches+1 || matches[maxMatches].Fingerprint != (Fingerprint{}) {
		t.Errorf("%d matches", len(matches))
	}
}

func TestAStoredCredentialIsFoundHoweverTheStreamIsCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		credentials := rapid.SliceOfN(rapid.StringMatching("[ab]{3,6}"), 0, 2).Draw(t, "credentials")
		finder := NewStoredFinder(credentials)
		for range 2 {
			pieces := rapid.SliceOfN(rapid.StringMatching("[ab]{0,9}"), 0, 4).Draw(t, "pieces")
			for _, piece := range pieces {
				_, _ = finder.Write([]byte(piece))
			}
			want := slices.ContainsFunc(credentials, func(c string) bool { return strings.Contains(strings.Join(pieces, ""), c) })
			if got := len(finder.Finish()) > 0; got != want {
				t.Fatalf("got %t", got)
			}
		}
	})
}

// FuzzScanner checks that no text around a token hides it.
func FuzzScanner(f *testing.F) {
	f.Add("a.yaml", []byte("kind: Secret\ndata:\n  key: "), []byte("-----BEGIN"), false)
	f.Add("config", []byte("url = https://a:"), []byte("@b\r\n"), true)
	f.Add(".npmrc", []byte("\xff\xfea\x00"), []byte("\x00"), false)
	f.Fuzz(func(t *testing.T, name string, before, after []byte, inGit bool) {
		matches := new(Scanner).Scan(File{name, inGit}, bytes.Join([][]byte{before, []byte(token), after}, []byte(" ")))
		if len(matches) == 0 || matches[0].Class != Live {
			t.Fatalf("got %v", matches)
		}
	})
}
