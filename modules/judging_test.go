package modules

import (
	"strings"
	"testing"

	"sbx/internal/host"
)

func TestAnAdvisoryFollowsEachBranch(t *testing.T) {
	advisories := []Advisory{{ID: "X", Since: "1.5.0", Fixed: []string{"1.7.29", "2.0.7", "2.1.5"}}}
	for version, want := range map[string]bool{
		"1.4.9": false, "1.6.40": true, "1.7.24~ds1": true, "v1.7.29": false, "2.0.6": true, "2.0.7": false, "2.1.0": true, "2.2.0": false, "": true,
	} {
		if got := Unpatched("it", version, advisories); (len(got) > 0) != want {
			t.Errorf("%q: got %q", version, got)
		}
	}
}

func TestEveryStepToAPathIsJudged(t *testing.T) {
	for _, c := range []struct {
		path string
		stat host.Stat
		want string
	}{
		{"/a", host.Stat{Exists: true, Mode: 0o755}, ""},
		{"/", host.Stat{Exists: true, Mode: 0o757}, "/ has uid 0 and mode 0757"},
		{"/a", host.Stat{Exists: true, Mode: 0o775}, "/a has uid 0 and mode 0775"},
		{"/b", host.Stat{Exists: true, Mode: 0o700, UID: 7}, "/b has uid 7 and mode 0700"},
		{"/b/file", host.Stat{Exists: true, Mode: 0o666}, "/b/file has uid 0 and mode 0666"},
		{"/b", host.Stat{}, ""},
		{"/b", host.Stat{Exists: true, Link: "/a/link"}, "the links on the way to /a/link/file form a loop"},
	} {
		v := host.SeededView()
		for _, path := range []string{"/", "/a", "/b", "/b/file"} {
			host.Stats.Seed(v, path, host.Stat{Exists: true, Mode: 0o755}, nil)
		}
		host.Stats.Seed(v, "/a/link", host.Stat{Exists: true, Mode: 0o777, Link: "../b"}, nil)
		host.Stats.Seed(v, c.path, c.stat, nil)
		problems, err := WritableByOthers(v, "/a/link/file")
		if err != nil {
			problems = []string{err.Error()}
		}
		if got := strings.Join(problems, "; "); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
