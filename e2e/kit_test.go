//go:build lab

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// kit is a folder on the outer machine, with what a user would carry to a host.
type kit string

func (r kit) path(name string) string { return filepath.Join(string(r), name) }

// agentImage stands in for examples/agent, whose base needs a registry: Debian, a small C compiler and the real Claude Code.
const agentImage = `mkdir image; cd image
	unshare --mount mmdebstrap --quiet --variant=essential --include=busybox,libc6-dev,make,tcc \
		--aptopt="$(apt-config dump Acquire::Check-Valid-Until | grep . || echo 'Acquire::Check-Valid-Until "true";')" \
		--dpkgopt='path-exclude=/usr/share/locale/*' --customize-hook="copy-in $CLAUDE /usr/local/bin" \
		--customize-hook='cd "$1/usr/local/bin"; mv claude-* claude; ln -s /usr/bin/busybox nc; ln -s /usr/bin/busybox wget' trixie layer.tar
	printf '{"architecture":"amd64","os":"linux","config":{},"rootfs":{"type":"layers","diff_ids":["sha256:%s"]}}' $(sha256sum <layer.tar | cut -c1-64) >config.json
	echo '[{"Config":"config.json","RepoTags":["sbx-agent:1"],"Layers":["layer.tar"]}]' >manifest.json
	tar -cf ../agent.tar *; cd ..; rm -r image`

// buildKit clones the last commit, and builds in the clone: bin/sbx, the package in dist, and that of a later commit in next.
func buildKit(t *testing.T) kit {
	r := kit(t.TempDir())
	r.run(t, `git clone --quiet "file://$CHECKOUT" sbx; cd sbx
		make; make dist PLATFORMS=linux/amd64; mv dist ..; tar -cf ../clone.tar bin examples
		git -c user.name=lab -c user.email=lab@lab.test commit --quiet --allow-empty --message Next
		make dist PLATFORMS=linux/amd64; mv dist ../next; git rev-parse --short HEAD >../next/commit; cd ..
		`+agentImage)
	return r
}

func (r kit) run(t *testing.T, script string) {
	t.Helper()
	checkout, err := filepath.Abs("..")
	if err != nil {
		t.Fatal(err)
	}
	command := exec.CommandContext(t.Context(), "bash", "-ec", script)
	command.Dir, command.Env = string(r), append(os.Environ(), "CHECKOUT="+checkout, "CLAUDE="+claudeCLI(t))
	if out, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%s\n%v:\n%s", script, err, out)
	}
}

// deb is the package in dist or in next.
func (r kit) deb(t *testing.T, folder string) string {
	t.Helper()
	found, _ := filepath.Glob(r.path(folder + "/*.deb"))
	if len(found) != 1 {
		t.Fatalf("the packages in %s are %q", folder, found)
	}
	return found[0]
}
