package modules

import (
	"strings"
	"testing"

	"sbx/internal/host"
	"sbx/internal/paths"
)

func dpkgEntry(name, status string) string {
	return "Package: " + name + "\nEssential: yes\nStatus: " + status + "\nDescription: a tool\n Package: nftables\n\n"
}

func TestPackagesInstallsWhatIsMissingOrCutShort(t *testing.T) {
	unneeded := func(*host.View) (bool, error) { return false, nil }
	tools := []Tool{{Program: "nft", Package: "nftables"}, {Program: "nft", Package: "nftables"}, {Program: "spare", Package: "spare", Needed: unneeded}}
	other := dpkgEntry("nftables-doc", "install ok unpacked")
	for _, c := range []struct{ program, database, want string }{
		{"/sbin/nft", other + dpkgEntry("nftables", "install ok installed") + other, ""},
		{"/usr/local/sbin/nft", other, ""},
		{"", "", "nftables"},
		{"/sbin/nft", dpkgEntry("nftables", "install ok unpacked"), "nftables"},
		{"/sbin/nft", other + dpkgEntry("nftables", "install ok half-configured"), "nftables"},
		{"/sbin/nft", other + dpkgEntry("nftables", "install reinstreq half-installed"), "nftables"},
	} {
		v := host.SeededView()
		seedFile(v, paths.DpkgStatus, c.database)
		host.Programs.Seed(v, "nft", c.program, nil)
		host.Programs.Seed(v, "spare", "", nil)
		if got := outline(Packages(tools).Plan(v)); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestTheCandidateIsReadFromAptsPolicy(t *testing.T) {
	for policy, want := range map[string]string{
		"docker.io:\n  Installed: (none)\n  Candidate: 26.1.5+dfsg1-9\n  Version table:": "26.1.5+dfsg1-9",
		"docker-ce:\n  Installed: (none)\n  Candidate: (none)\n  Version table:":         "",
		"": "",
	} {
		if got := candidateVersion(policy); got != want {
			t.Errorf("%q: got %q, want %q", policy, got, want)
		}
	}
}

func TestOnlyAnInstalledProgramIsLocated(t *testing.T) {
	for path, want := range map[string]int{"/bin/runc": 1, "": 0} {
		v := host.SeededView()
		host.Programs.Seed(v, "runc", path, nil)
		if got, err := OnPath("runc")(v); err != nil || len(got) != want || strings.Join(got, "") != path {
			t.Errorf("%q: got %q, %v", path, got, err)
		}
	}
}

func TestTooOld(t *testing.T) {
	for candidate, want := range map[string]bool{"20.10.24+dfsg1-1": true, "26.1.5+dfsg1-9": false, "": false} {
		v := host.SeededView()
		AptCandidates.Seed(v, "docker.io", candidate, nil)
		if problem, err := (Tool{Package: "docker.io", MinVersion: "26.0.0"}).TooOld(v); err != nil || (problem != "") != want {
			t.Errorf("%q: got %q, %v", candidate, problem, err)
		}
	}
}

func FuzzDpkgReaderHeedsOnlyTheNamedEntry(f *testing.F) {
	f.Add(dpkgEntry("other", "install ok half-configured"), dpkgEntry("nftables-doc", "install ok unpacked"))
	f.Add("Status: ", "Package: ")
	f.Fuzz(func(t *testing.T, before, after string) {
		if strings.Contains(before+"\n", "Package: nftables\n") {
			t.Skip("the entry is there twice")
		}
		for status, want := range map[string]bool{"install ok installed": false, "install ok unpacked": true} {
			if got := halfInstalled([]byte(before+"\n"+dpkgEntry("nftables", status)+after), "nftables"); got != want {
				t.Errorf("%s: got %t", status, got)
			}
		}
	})
}
