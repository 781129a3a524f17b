package modules

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"sbx/internal/host"
)

// HasApt reports whether this host installs packages with apt.
func HasApt(v *host.View) (bool, error) {
	path, err := host.Programs.Get(v, "apt-get")
	return path != "", err
}

// halfInstalled reports whether dpkg's database shows that a package's installation was interrupted.
func halfInstalled(database []byte, name string) bool {
	status := dpkgField(database, name, "Status")
	return strings.Contains(status, " half-") || strings.HasSuffix(status, " unpacked")
}

// dpkgField reads one field of a package in dpkg's database, or gives "".
func dpkgField(database []byte, name, field string) string {
	heading := []byte("Package: " + name + "\n")
	entry, found := bytes.CutPrefix(database, heading)
	if !found {
		_, entry, _ = bytes.Cut(database, append([]byte("\n"), heading...))
	}
	entry, _, _ = bytes.Cut(entry, []byte("\n\n"))
	for line := range bytes.Lines(entry) {
		if value, found := bytes.CutPrefix(line, []byte(field+": ")); found {
			return strings.TrimSpace(string(value))
		}
	}
	return ""
}

// AptCandidates gives the version of a package that apt would install, or "" if its lists have none.
var AptCandidates = host.NewKeyed(func(v *host.View, name string) (string, error) {
	policy, err := host.Run(v.Context(), "apt-cache", "policy", name)
	return candidateVersion(policy), err
})

// candidateVersion reads the output of apt-cache policy.
func candidateVersion(policy string) string {
	_, rest, _ := strings.Cut(policy, "Candidate: ")
	version, _, _ := strings.Cut(rest, "\n")
	return strings.TrimPrefix(version, "(none)")
}

var installFlags = []string{
	"install", "--yes", "--quiet", "--no-install-recommends", "--no-remove",
	"-o", "DPkg::Lock::Timeout=300", "-o", "Dpkg::Options::=--force-confold",
}

// aptInstall installs packages, after letting dpkg finish any interrupted work. It waits if another process holds dpkg's lock.
// It ignores the end of ctx, because a dpkg that is killed leaves packages half installed.
func aptInstall(ctx context.Context, arguments ...string) error {
	ctx = context.WithoutCancel(ctx)
	// If this fails, apt-get either repairs the cause or reports it.
	_, _ = host.Run(ctx, "dpkg", "--force-confold", "--configure", "--pending")
	_, err := host.Run(ctx, "apt-get", slices.Concat(installFlags, []string{"--fix-broken"}, arguments)...)
	return err
}

// refreshLists runs apt-get update, and then fails if apt offers one of the tools only below its minimum version.
func refreshLists(ctx context.Context, tools []Tool) error {
	if _, err := host.Run(ctx, "apt-get", "update", "--quiet"); err != nil {
		return err
	}
	v := host.NewView(ctx)
	defer v.Close()
	for _, tool := range tools {
		problem, err := tool.TooOld(v)
		if err != nil {
			return err
		}
		if problem != "" {
			return fmt.Errorf("%s: install a newer one, or use Debian 13 or later", problem)
		}
	}
	return nil
}
