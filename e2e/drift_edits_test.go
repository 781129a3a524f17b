//go:build lab

package e2e

import (
	"fmt"

	"sbx/internal/vm"
)

const (
	guestKernel  = "$(readlink -f /opt/kata/share/kata-containers/vmlinux.container)"
	kataConfig   = "/etc/kata-containers/configuration.toml"
	daemonConfig = "/etc/docker/daemon.json"

	// kept holds what an edit replaced, until its undo.
	kept = "/run/mutation.kept"
	// nobodysID is shaped like the part of a container's id that names a jail.
	nobodysID = "0123456789abcdef0123456789abcdef"
)

// mended leaves the undoing to sbx apply.
func mended(script string) edit { return edit{do: script} }

func rewritten(path, sedScript string) edit {
	return edit{
		fmt.Sprintf("cp -p %s %s; sed -i %s %[1]s; if cmp -s %[1]s %[2]s; then echo nothing matched; exit 1; fi", path, kept, vm.Quote(sedScript)),
		fmt.Sprintf("cp -p %s %s; rm %[1]s", kept, path),
	}
}

func chmodded(path, mode string) edit {
	return edit{fmt.Sprintf("stat -Lc %%a %s >%s; chmod %s %[1]s", path, kept, mode), fmt.Sprintf("chmod $(cat %s) %s; rm %[1]s", kept, path)}
}

// overwritten sets a value of the kernel's.
func overwritten(path, value string) edit {
	return edit{fmt.Sprintf("cat %s >%s; echo %s >%[1]s", path, kept, value), fmt.Sprintf("cat %s >%s; rm %[1]s", kept, path)}
}

// masked has a file of the kernel's say what the lab's machine cannot be made to.
func masked(path, text string) edit {
	return edit{fmt.Sprintf("echo %s >%s; mount --bind %[2]s %s", vm.Quote(text), kept, path), "umount " + path + "; rm " + kept}
}

// pinned edits the config to name another release of Kata.
func pinned(version string) edit {
	return rewritten(configPath, `s/^  version = .*/  version = "`+version+`"/`)
}

// poolFeatures gives the live pool other features.
func poolFeatures(from, to string) string {
	return `dmsetup reload sbx-pool --table "$(dmsetup table sbx-pool | sed 's/` + from + "/" + to + `/')"; dmsetup resume sbx-pool`
}

func removed(path string) edit { return edit{"mv " + path + " " + kept, "mv " + kept + " " + path} }

// droppedIn has systemd load a drop-in, and restarts nothing.
func droppedIn(units, text string) edit {
	dir := "/run/systemd/system/" + units + ".d"
	return edit{
		fmt.Sprintf("mkdir -p %s; printf '%%s\\n' %s >%[1]s/weaker.conf; systemctl daemon-reload", dir, vm.Quote(text)),
		"rm -f " + dir + "/weaker.conf; systemctl daemon-reload",
	}
}

// container starts one, or only creates it, from the image that the first verify left.
func container(command string) edit {
	const image = `$(docker images --format '{{.Repository}}:{{.Tag}}' sbx-tools | head -n 1)`
	return edit{"docker " + command + " --name intruder --entrypoint sleep " + image + " 3000", "docker rm -f intruder"}
}
