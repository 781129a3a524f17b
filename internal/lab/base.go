//go:build linux

package lab

import (
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

//go:embed customize.sh
var customizeScript string

// recipe is all that decides the content of a base.
type recipe struct {
	suite     string
	installed []string
	prefetch  []string // offered by the decoy repository
	script    string
	size      string
}

func recipeFor(suite string) (recipe, error) {
	r := recipe{
		suite: suite,
		installed: []string{
			"ca-certificates", "curl", "dbus", "e2fsprogs", "initramfs-tools", "iproute2", "kmod",
			"linux-image-amd64", "openssh-server", "procps", "systemd-sysv", "udev",
		},
		prefetch: []string{
			"apparmor", "busybox-static", "containerd", "dmsetup", "docker.io", "e2fsprogs",
			"iptables", "kmod", "lvm2", "needrestart", "nftables", "python3-apt", "strace",
			"thin-provisioning-tools", "udev", "ufw", "unattended-upgrades",
		},
		script: customizeScript,
		size:   "40G",
	}
	switch suite {
	case "bookworm": // its docker.io still holds the client
	case "trixie": // the others are the benchmarks' peers, and what the manual has a user install
		r.prefetch = append(r.prefetch, "docker-cli", "ansible-core", "goss", "nginx", "squid", "zstd", "sudo")
		// What hosts in the field have on them.
		r.prefetch = append(r.prefetch, "btrfs-progs", "docker-buildx", "firewalld", "ksmtuned", "network-manager",
			"policycoreutils", "selinux-policy-default", "xfsprogs")
	case "forky":
		r.prefetch = append(r.prefetch, "docker-cli")
	default:
		return recipe{}, fmt.Errorf("unknown suite %q: choose bookworm, trixie or forky", suite)
	}
	return r, nil
}

func (r recipe) environment() []string {
	var hosts []string
	for _, s := range seats {
		hosts = append(hosts, s.mac+"="+s.address)
	}
	return []string{
		"LAB_PREFETCH=" + strings.Join(r.prefetch, " "),
		"LAB_APT=" + AptName,
		"LAB_HOSTS=" + strings.Join(hosts, " "),
		"LAB_GATEWAY=" + GatewayAddress,
	}
}

// key names the base, so that a changed recipe never boots an old disk.
func (r recipe) key() string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", r.installed, r.environment(), r.script, r.size))
	return fmt.Sprintf("%s-%x", r.suite, digest[:6])
}

// base is a folder with a host's disk and what goes with it: kernel, keys, CA and apt repository.
type base string

func (b base) file(name string) string { return filepath.Join(string(b), name) }

// ensureBase returns the cached base of a suite, building it if need be. The caller holds the lock.
func ensureBase(ctx context.Context, suite string, log io.Writer) (base, error) {
	r, err := recipeFor(suite)
	if err != nil {
		return "", err
	}
	finished := filepath.Join(cacheDir, r.key())
	if _, err := os.Stat(finished); err == nil {
		return base(finished), nil
	}

	say(log, "building the %s disk in %s; this takes a few minutes, once", suite, finished)
	const partial = cacheDir + "/partial"
	outdated, _ := filepath.Glob(filepath.Join(cacheDir, suite+"-*")) // only a bad pattern fails
	for _, folder := range append(outdated, partial) {
		if err := os.RemoveAll(folder); err != nil {
			return "", err
		}
	}
	if err := os.MkdirAll(partial, 0o755); err != nil {
		return "", err
	}
	defer os.RemoveAll(partial)
	if err := r.build(ctx, partial); err != nil {
		return "", fmt.Errorf("build the %s disk: %w", suite, err)
	}
	return base(finished), os.Rename(partial, finished)
}

func (r recipe) build(ctx context.Context, b base) error {
	if err := createAuthority(b); err != nil {
		return err
	}
	if err := os.WriteFile(b.file("customize.sh"), []byte(r.script), 0o700); err != nil {
		return err
	}
	// A machine whose mirror is a snapshot has told its own apt so, and mmdebstrap's does not read that.
	freshness, err := tool(ctx, "apt-config", "dump", "Acquire::Check-Valid-Until").Output()
	if err != nil {
		return err
	}
	// In namespaces of its own, a build that is killed leaves no process, and no
	// /dev or /sys mounted in a tree that the next one deletes.
	isolated := []string{"unshare", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child"}
	for _, step := range [][]string{
		slices.Concat(isolated, []string{
			"mmdebstrap", "--variant=minbase", "--include=" + strings.Join(r.installed, ","),
			"--aptopt=" + cmp.Or(strings.TrimSpace(string(freshness)), `Acquire::Check-Valid-Until "true";`),
			`--customize-hook=sh customize.sh "$1"`, r.suite, "root",
		}),
		{"mke2fs", "-q", "-t", "ext4", "-d", "root", "disk.raw", r.size},
	} {
		cmd := tool(ctx, step[0], step[1:]...)
		cmd.Dir, cmd.Env = string(b), append(os.Environ(), r.environment()...)
		if err := runTool(cmd); err != nil {
			return err
		}
	}
	if err := os.RemoveAll(b.file("root")); err != nil {
		return err
	}
	// The disk holds the host's private key.
	return os.Chmod(string(b), 0o700)
}
