//go:build lab

package e2e

import (
	"strings"
	"testing"

	"sbx/internal/testkit"
	"sbx/internal/vm"
)

const (
	pluginURI   = "io.containerd.snapshotter.v1.devmapper"
	invocations = "systemctl show -P InvocationID containerd docker"
	stopDaemons = "systemctl stop docker.socket docker containerd"
)

// installDocker makes a host that has Docker and the tools of each kind of storage, and has never been applied.
func installDocker(t *testing.T) {
	sh(t, aptInstall+"apparmor btrfs-progs busybox-static dmsetup docker-buildx docker-cli docker.io lvm2 nftables thin-provisioning-tools xfsprogs")
	sh(t, "mkdir -p /etc/sbx /etc/docker $(dirname "+dockerDropIn+")")
	put(t, configPath, hostConfig(machine.Kata)+anyModel)
}

// otherFilesystems applies twice, and each time meets several oddities at once.
func otherFilesystems(t *testing.T) {
	inOrder(t, stage{"xfs", cloudInitOnXFS}, stage{"buildkit", buildKitOnThePool}, stage{"btrfs", poolOnBtrfs}, stage{"buildkit-again", buildKitOnANewPool})
}

// startingDocker meets a Docker that has failed, keeps failing or is on its way.
func startingDocker(t *testing.T) {
	const waits, plan = "Waiting for docker.service", "systemctl start docker; sbx plan"
	const fromCloudInit = "systemd-run --quiet --pipe --collect --unit cloud-final -p Type=oneshot -p Before=docker.service sh -c "
	for _, c := range []struct {
		name, dropIn, command string
		code                  int
		words                 []string
	}{
		{"failed", "Restart=no\nExecStartPre=false", plan, 1, []string{"Docker is stopped", "journalctl -u docker"}},
		{"failing for ever", "ExecStartPre=false\n[Unit]\nStartLimitIntervalSec=0", plan, 1, []string{waits, "docker.service keeps failing"}},
		{"queued behind sbx", "Restart=no\nExecStartPre=false", fromCloudInit + vm.Quote("systemctl start --no-block docker; "+applyQuickly),
			1, []string{"docker.service cannot start until cloud-final.service", "nothing was changed", "systemd-run --no-block"}},
		// The first try fails, and the second counts as started long before Docker answers.
		{"on its way", "RestartSec=15\nExecStartPre=sh -c 'test -e /run/tried || ! touch /run/tried'\nType=simple", plan, 0, []string{waits}},
	} {
		t.Run(c.name, func(t *testing.T) {
			put(t, dockerDropIn, "[Service]\n"+c.dropIn+"\n")
			before := sh(t, "systemctl stop docker.socket docker; systemctl daemon-reload; systemctl reset-failed; "+hostSummary)
			out := exits(t, c.code, "timeout 200 sh -c "+vm.Quote(c.command)+" 2>&1").Stdout
			contains(t, out, c.words...)
			testkit.Equal(t, "it waited", strings.Contains(out, waits), c.words[0] == waits)
			testkit.Equal(t, "the host", sh(t, hostSummary), before)
		})
	}
}

// containerdFiles needs no apply: a plan that succeeds has had containerd read the edit.
func containerdFiles(t *testing.T) {
	const short, long = "plugins.devmapper.pool_name", `plugins."` + pluginURI + `".pool_name`
	const glob, version2 = "imports = ['conf.d/*.toml']\n", "version = 2\n"
	started := sh(t, invocations)
	for _, c := range []struct {
		name, root, imported, nested string
		refused                      bool
		want                         string
	}{
		{name: "no version", root: "disabled_plugins = ['cri']\n" + glob, want: short},
		{name: "no version, and the long name", root: "[plugins.'" + pluginURI + "']\npool_name = ''\n", want: short},
		{name: "the version in a nested import", root: glob, imported: "imports = ['nested']\n", nested: version2, want: long},
		{name: "a file that imports itself", root: version2 + "imports = ['" + containerdConfig + "']\n[plugins.'" + pluginURI + "']\npool_name = ''\n", want: long},
		{name: "disabled by the short name", root: "disabled_plugins = ['cri', 'devmapper']\n", want: `["cri"]`},
		{name: "disabled in an import", root: version2 + glob, imported: "disabled_plugins = ['" + pluginURI + "']\n", refused: true, want: "10.toml, which containerd imports, disables"},
		{name: "a table in a nested import", root: glob, imported: "imports = ['nested']\n", nested: "[plugins.devmapper]\n", refused: true, want: "nested, which containerd imports, overrides"},
		{name: "a missing import", root: "imports = ['gone.toml']\n", refused: true, want: "gone.toml, which is not there"},
		{name: "a file that containerd refuses", root: version2 + "disabled_plugins = ['cri']\n", refused: true, want: `invalid disabled plugin URI "cri"`},
		{name: "an import of an older version", root: version2 + glob, imported: "version = 1\n", refused: true, want: "state the same version"},
	} {
		t.Run(c.name, func(t *testing.T) {
			put(t, containerdConfig, c.root)
			put(t, "/etc/containerd/conf.d/10.toml", c.imported)
			put(t, "/etc/containerd/conf.d/nested", c.nested)
			before := sh(t, hostSummary)
			if c.refused {
				refuses(t, applyQuickly, c.want)
			} else {
				contains(t, fieldsOf(t, sh(t, "sbx plan --json"), "containerd.config"), c.want)
			}
			testkit.Equal(t, "the host", sh(t, hostSummary), before)
		})
	}
	testkit.Equal(t, "the daemons' invocations", sh(t, invocations), started)
}

// fieldsOf lists what the JSON of a plan or an apply sets in one resource.
func fieldsOf(t *testing.T, plan, id string) (fields string) {
	t.Helper()
	for _, change := range decode[answer](t, plan).Changes {
		for _, field := range change.Fields {
			if change.ID == id {
				fields += field.Name + " = " + field.New + "\n"
			}
		}
	}
	return fields
}

// moveVarLib puts /var/lib, with all that it holds, on a new filesystem on the spare disk. It leaves the daemons stopped.
func moveVarLib(t *testing.T, filesystem string) {
	sh(t, stopDaemons+"; tar -C /var/lib -cf /root/var-lib.tar .; ! mountpoint -q /var/lib || umount /var/lib\n"+
		"mkfs."+filesystem+" -q -f "+vm.SpareDisk+"; mount "+vm.SpareDisk+" /var/lib; tar -C /var/lib -xf /root/var-lib.tar")
	testkit.Equal(t, "the filesystem", sh(t, "stat -f -c %T /var/lib"), filesystem)
}

// importing has no version of its own, and takes one from its import.
const importing = "imports = [\"/etc/containerd/conf.d/10.toml\"]\n"

// cloudInitOnXFS applies from a unit, as cloud-init does, while Docker is still starting. Docker has a data-root, and containerd an import.
func cloudInitOnXFS(t *testing.T) {
	put(t, containerdConfig, importing)
	put(t, "/etc/containerd/conf.d/10.toml", "version = 2\n[plugins.\"io.containerd.grpc.v1.cri\"]\nsandbox_image = \"pause:1\"\n")
	put(t, daemonConfig, `{"data-root": "/srv/docker"}`)
	moveVarLib(t, "xfs")
	out := exits(t, 0, "systemd-run --quiet --pipe --collect --unit cloud-final -p Type=oneshot -p Wants=docker.service sbx apply --auto-approve --json")
	contains(t, out.Stderr, "Waiting for ", "docker.service to start")
	contains(t, fieldsOf(t, out.Stdout, "pool.store"), "images = in /var/lib/containerd", "not under Docker's data-root /srv/docker")
	runCommand(t)
	testkit.Equal(t, "where the images lie", sh(t, "find /var/lib/containerd /srv/docker -path '*/blobs/sha256/*' | cut -d/ -f1-4 | uniq"), "/var/lib/containerd")
}

// poolOnBtrfs has a folder that hands compression down, and a containerd with the plugin disabled.
func poolOnBtrfs(t *testing.T) {
	sh(t, destroyAll)
	testkit.Equal(t, "containerd's config", exits(t, 0, "cat "+containerdConfig).Stdout, importing)
	put(t, containerdConfig, "version = 2\ndisabled_plugins = [\""+pluginURI+"\"]\n")
	moveVarLib(t, "btrfs")
	applied := sh(t, "chattr +c /var/lib/sbx; systemctl start --no-block docker; sbx apply --auto-approve --json")
	testkit.Equal(t, "the files' flags", sh(t, "cd /var/lib/sbx/pool; lsattr data metadata | tr -d -"), "C data\nC metadata")
	testkit.Equal(t, "a warning of copy-on-write", strings.Contains(applied, "copy-on-write"), false)
	runCommand(t)

	// An earlier release made the files without the flag.
	plain := try(t, "cd /var/lib/sbx/pool; mv metadata aside; install -m 600 /dev/null metadata; sbx audit --json; mv aside metadata")
	contains(t, plain.Stdout, "copy-on-write", "sbx destroy and then sbx apply")
}
