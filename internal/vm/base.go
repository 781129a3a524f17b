//go:build linux

package vm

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

	"sbx/internal/host"
)

//go:embed customize.sh
var customizeScript string

// System is the Debian that a VM boots.
type System struct {
	Name     string   // of its disk in the cache
	Suite    string   // such as trixie
	Packages []string // what its apt repository offers beside sbx's own needs
}

// Debian is the system of a rehearsal.
var Debian = System{Name: "trixie", Suite: "trixie", Packages: []string{"docker-cli"}}

// recipe is all that decides the content of a base.
type recipe struct {
	name      string
	suite     string
	installed []string
	prefetch  []string // offered by the decoy repository
	script    string
	size      string
}

func (s System) recipe() recipe {
	needed := []string{"apparmor", "busybox-static", "containerd", "dmsetup", "docker.io", "e2fsprogs", "iptables", "kmod", "nftables", "udev"}
	return recipe{
		name:  s.Name,
		suite: s.Suite,
		installed: []string{
			"ca-certificates", "curl", "dbus", "e2fsprogs", "initramfs-tools", "iproute2", "kmod",
			"linux-image-amd64", "openssh-server", "procps", "systemd-sysv", "udev",
		},
		prefetch: append(needed, s.Packages...),
		script:   customizeScript,
		size:     "40G",
	}
}

func (r recipe) environment() []string {
	var hosts []string
	for _, s := range slots {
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
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %q", r.suite, r.installed, r.environment(), r.script, r.size))
	return fmt.Sprintf("%s-%x", r.name, digest[:6])
}

// base is a folder with a host's disk and what goes with it: kernel, keys, CA and apt repository.
type base string

func (b base) file(name string) string { return filepath.Join(string(b), name) }

// Build makes the system's disk unless it is cached. Only this and a download of Kata need a network.
func (s System) Build(ctx context.Context, log io.Writer) error {
	_, err := s.recipe().ensureBase(ctx, log)
	return err
}

// ensureBase returns the cached base, building it if need be.
func (r recipe) ensureBase(ctx context.Context, log io.Writer) (base, error) {
	if err := os.MkdirAll(CacheDir, 0o755); err != nil {
		return "", err
	}
	unlock, err := host.Lock(ctx, filepath.Join(CacheDir, r.name+".lock"), host.Exclusive, func() {})
	if err != nil {
		return "", err
	}
	defer unlock()
	finished := filepath.Join(CacheDir, r.key())
	if _, err := os.Stat(finished); err == nil {
		return base(finished), nil
	}
	say(log, "building the %s disk in %s; this takes a few minutes, once", r.suite, finished)
	partial := finished + "-partial"
	outdated, _ := filepath.Glob(filepath.Join(CacheDir, r.name+"-*")) // only a bad pattern fails
	for _, folder := range outdated {
		if err := os.RemoveAll(folder); err != nil {
			return "", err
		}
	}
	if err := os.MkdirAll(partial, 0o755); err != nil {
		return "", err
	}
	defer os.RemoveAll(partial)
	if err := r.build(ctx, base(partial)); err != nil {
		return "", fmt.Errorf("build the %s disk: %w", r.suite, err)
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
	freshness, err := Tool(ctx, "apt-config", "dump", "Acquire::Check-Valid-Until").Output()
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
		cmd := Tool(ctx, step[0], step[1:]...)
		cmd.Dir, cmd.Env = string(b), append(os.Environ(), r.environment()...)
		if err := RunTool(cmd); err != nil {
			return err
		}
	}
	if err := os.RemoveAll(b.file("root")); err != nil {
		return err
	}
	// The disk holds the host's private key.
	return os.Chmod(string(b), 0o700)
}
