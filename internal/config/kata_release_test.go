package config

import (
	"strings"
	"testing"
)

func TestKataURL(t *testing.T) {
	const releases = "https://github.com/kata-containers/kata-containers/releases/download/"
	for build, want := range map[kataBuild]string{
		{"4.0.2", "amd64"}:  "4.0.2/kata-static-4.0.2-amd64.tar.zst",
		{"4.1.0", "arm64"}:  "4.1.0/kata-go-static-4.1.0-arm64.tar.zst",
		{"4.10.0", "amd64"}: "4.10.0/kata-go-static-4.10.0-amd64.tar.zst",
	} {
		if got := KataURL(build.version, build.arch); got != releases+want {
			t.Errorf("%v: %s", build, got)
		}
	}
}

func TestPinsAreInNormalForm(t *testing.T) {
	for build, digest := range kataPins {
		if got, err := ParseSHA256("SHA256:" + strings.ToUpper(digest)); got != digest {
			t.Errorf("%v: %q, %v", build, got, err)
		}
		if got, err := ParseKataVersion("v" + build.version); got != build.version {
			t.Errorf("%v: %q, %v", build, got, err)
		}
	}
}

func TestParseKataVersionRefuses(t *testing.T) {
	for _, text := range []string{"", "latest", "4.3", "4.03.1", "4.3.1/../x", "3.32.0"} {
		if got, err := ParseKataVersion(text); err == nil {
			t.Errorf("%q was read as %q", text, got)
		}
	}
}

func FuzzKataRelease(f *testing.F) {
	f.Add("v4.3.1-rc.1")
	f.Add("sha256:" + strings.Repeat("aB", 32))
	f.Fuzz(func(t *testing.T, text string) {
		for _, parse := range []func(string) (string, error){ParseKataVersion, ParseSHA256} {
			got, err := parse(text)
			if err != nil {
				continue
			}
			// Both become parts of paths.
			if again, _ := parse(got); again != got || strings.ContainsAny(got, "/ \n") {
				t.Fatalf("%q became %q, then %q", text, got, again)
			}
		}
	})
}
