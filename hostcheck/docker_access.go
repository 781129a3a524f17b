package hostcheck

import (
	"slices"
	"strconv"
	"strings"

	"sbx/internal/control"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/modules"
)

// exposureControls check whether anyone but root can give commands to Docker or containerd, or exploit a known flaw in them.
func exposureControls() []control.Control {
	return []control.Control{
		{ID: "docker.tcp", Expected: "neither Docker nor containerd takes commands over TCP",
			Reason: "Whoever reaches such a port is root on the host, and a scope might come to include it.",
			Remedy: "Take the address out of the config, flag or socket unit named, and restart the daemon.", Check: checkTCP},
		{ID: "docker.access", Expected: "only root can use the sockets of Docker and containerd, or change their configs",
			Reason: "Whoever can is root in all but name, and can start a container that sbx never sees.",
			Remedy: "Give each to root and run chmod o-w on it; drop an ACL with setfacl -b, and a member with gpasswd -d.", Check: checkAccess},
		{ID: "docker.advisories", Expected: "Docker, containerd and runc have the fix of each advisory that sbx knows",
			Reason: "They run as root, and unpack the images that guests are made from.",
			Remedy: "Upgrade them, or check in the distribution's security tracker that the fixes were backported.", Check: checkAdvisories},
	}
}

func checkAccess(v *host.View) (result.Finding, error) {
	containerd, err := modules.ContainerdConfig.Read(v)
	if err != nil {
		return result.Finding{}, err
	}
	configs := []string{paths.DockerConfig, paths.ContainerdConfig}
	for _, imported := range containerd.Imports {
		configs = append(configs, imported.Path)
	}
	open, err := modules.WritableByOthers(v, configs...)
	if err != nil {
		return result.Finding{}, err
	}
	var shared []string
	for _, path := range []string{paths.DockerSocket, paths.ContainerdSocket} {
		socket, err := host.Stats.Get(v, path)
		if err != nil {
			return result.Finding{}, err
		}
		if socket.Link != "" {
			shared = append(shared, path+" is a link to "+socket.Link+", which is not judged")
			continue
		}
		if socket.UID != 0 || socket.Mode&0o002 != 0 {
			open = append(open, modules.DescribeAccess(path, socket))
		}
		hasACL, err := host.HasACL.Get(v, path)
		if err != nil {
			return result.Finding{}, err
		}
		if hasACL {
			shared = append(shared, path+" has an ACL")
		}
		if socket.Mode&0o020 != 0 && socket.GID != 0 {
			members, err := groupMembers(v, strconv.Itoa(socket.GID))
			if err != nil {
				return result.Finding{}, err
			}
			if len(members) > 0 {
				shared = append(shared, path+" is open to "+strings.Join(members, ", "))
			}
		}
	}
	return control.Graded(open, shared, "root alone"), nil
}

// groupMembers names the users other than root who are in a group, whether as listed members or by their primary group.
// A group that /etc/group does not list is itself reported, because its members are unknown.
func groupMembers(v *host.View, gid string) ([]string, error) {
	groups, err := host.Files.Get(v, paths.Groups)
	if err != nil {
		return nil, err
	}
	users, err := host.Files.Get(v, paths.Users)
	var members []string
	local := entriesWith(groups.Text(), 2, gid)
	if len(local) == 0 {
		members = []string{"the group " + gid + ", which " + paths.Groups + " does not list"}
	}
	for _, group := range local {
		members = append(members, strings.Split(group[3], ",")...)
	}
	for _, user := range entriesWith(users.Text(), 3, gid) {
		members = append(members, user[0])
	}
	slices.Sort(members)
	return slices.DeleteFunc(slices.Compact(members), func(name string) bool { return name == "" || name == "root" }), err
}

// entriesWith returns the entries of a file like /etc/group that have a value in a column. Each has at least four columns.
func entriesWith(text string, column int, value string) [][]string {
	var entries [][]string
	for line := range strings.SplitSeq(text, "\n") {
		if entry := strings.Split(line, ":"); len(entry) >= 4 && entry[column] == value {
			entries = append(entries, entry)
		}
	}
	return entries
}
