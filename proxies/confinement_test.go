package proxies

import (
	"fmt"
	"strings"
	"testing"

	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
)

const confinedStatus = "Name:\tsbx\nUid:\t61234\t61234\t61234\t61234\nGid:\t61234\t61234\t61234\t61234\nGroups:\t61234 \n" +
	"CapPrm:\t0000000000000000\nCapBnd:\t0000000000000000\nNoNewPrivs:\t1\nSeccomp:\t2\nSeccomp_filters:\t9\n"

var statusPath = fmt.Sprintf("/proc/%d/status", testPID)

func (d daemon) soundProperties() host.Properties {
	loaded := d.wantedProperties()
	loaded["SystemCallFilter"], loaded["ExecStart"] = []string{"true", "read", "write"}, []string{paths.Binary, paths.Binary, "internal"}
	for _, folder := range d.writes {
		loaded["BindPaths"] = []string{folder, folder, "false", "16384"}
	}
	return loaded
}

func TestAWeakerSandboxFailsWhereverItCameFrom(t *testing.T) {
	for name, words := range map[string]string{
		"NoNewPrivileges": "false", "ProtectSystem": "full", "ProtectHome": "no", "DynamicUser": "false", "User": "root",
		"CapabilityBoundingSet": "4", "AmbientCapabilities": "4096", "RestrictNamespaces": "131072", "UMask": "18",
		"RestrictAddressFamilies": "true AF_INET AF_INET6 AF_NETLINK AF_PACKET", "SystemCallFilter": "true mount read", "TemporaryFileSystem": "",
		"ReadWritePaths": "/etc", "BindReadOnlyPaths": paths.Secrets + " /x false 0", "ExecStartPre": "/bin/x hush", "ExecStart": "/bin/sh",
	} {
		v, loaded := convergedView(hostConfig()), egressDaemon.soundProperties()
		loaded[name] = strings.Fields(words)
		host.UnitProperties.Seed(v, egressDaemon.service(), loaded, nil)
		if r := confinementControl.Judge(v); r.Status != result.Fail || strings.Contains(r.Found, "hush") {
			t.Errorf("%s=%s: got %+v", name, words, r.Finding)
		}
	}
	for _, field := range []string{"Uid:\t0", "Gid:\t0", "Groups:\t0", "CapPrm:\t1", "CapBnd:\t1ff", "NoNewPrivs:\t0", "Seccomp:\t0"} {
		v := convergedView(hostConfig())
		seedFile(v, statusPath, field+"\n"+confinedStatus, 0o444)
		if r := confinementControl.Judge(v); r.Status != result.Fail {
			t.Errorf("%s: got %+v", field, r.Finding)
		}
	}
}

func TestTheUnitsAreTranslatedAsSystemdReportsThem(t *testing.T) {
	keeper, egress := keeperDaemon.wantedProperties(), egressDaemon.wantedProperties()
	got := fmt.Sprint(keeper["RestrictAddressFamilies"], keeper["CapabilityBoundingSet"], keeper["PrivateNetwork"], keeper["UMask"],
		egress["RestrictAddressFamilies"], egress["ProtectHome"], egress["TemporaryFileSystem"])
	if want := "[true] [4] [true] [63] [true AF_INET AF_INET6 AF_NETLINK] [yes] [/var/lib/sbx ro]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
