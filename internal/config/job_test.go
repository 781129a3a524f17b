package config

import (
	"path"
	"strings"
	"testing"
)

func TestGuestPaths(t *testing.T) {
	for text, want := range map[string]string{
		"/src/": "/src", "//a/./b": "/a/b", "/device": "/device", "/a/proc": "/a/proc",
		"src": "", "": "", "/": "", "/a/..": "", "/.sbx": "", "/proc/1": "", "/a/../sys": "", "/dev/": "", "/a\n": "",
	} {
		if got, err := ParseGuestPath(text); got != want || (err == nil) != (want != "") {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
}

func TestSecretNames(t *testing.T) {
	for name, accepted := range map[string]bool{
		"ACME_TOKEN": true, "AWS_ACCESS_KEY_ID": true, "PROXY_PASSWORD": true,
		"ANTHROPIC_API_KEY": false, "CLAUDE_CODE_OAUTH_TOKEN": false, "AWS_BEARER_TOKEN_BEDROCK": false, "AWS_REGION": false,
		"https_proxy": false, "NO_PROXY": false, "SBX_RUN": false, "A=B": false, "1A": false, "": false,
	} {
		if _, err := ParseSecretName(name); (err == nil) != accepted {
			t.Errorf("%q: got %v", name, err)
		}
	}
}

func TestExclusions(t *testing.T) {
	for pattern, matches := range map[string]bool{
		"*.o": true, "**/b.o": true, "b.o/": true, "a/*.o": true, "./a/b.o": true, "/src/a/b.?": true, "a/b.o/**": true,
		"./b.o": false, "/a/b.o": false, "src/a/b.o": false, "b": false,
	} {
		if e, err := ParseExclude(pattern); err != nil || e.Matches("/src", "a/b.o") != matches {
			t.Errorf("%q: want %t, got %v", pattern, matches, err)
		}
	}
	for _, pattern := range []string{"", ".", "/", "../a", "[a", "!a", "a/**/b", "**/a/b"} {
		if _, err := ParseExclude(pattern); err == nil {
			t.Errorf("%q was accepted", pattern)
		}
	}
}

func FuzzJobPaths(f *testing.F) {
	f.Add("/src/../a")
	f.Fuzz(func(t *testing.T, text string) {
		clean, err := ParseGuestPath(text)
		if err != nil {
			return
		}
		if !path.IsAbs(clean) || strings.Contains(clean+"/", "/../") || strings.HasPrefix(clean+"/", "/proc/") {
			t.Fatalf("%q became %q", text, clean)
		}
		if e, err := ParseExclude(clean); !strings.ContainsAny(clean, `*?[\`) && (err != nil || !e.Matches("/", clean[1:])) {
			t.Fatalf("%q does not exclude itself: %v", clean, err)
		}
	})
}
