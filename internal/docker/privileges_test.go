//go:build linux

package docker

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/moby/moby/api/types/container"
)

func TestEachPrivilegeIsNamed(t *testing.T) {
	for settings, want := range map[string]string{
		`{"SecurityOpt": ["no-new-privileges"], "IpcMode": "private", "Annotations": {"a": "b"}}`: "{[] []}",

		`{"CapAdd": ["ALL"]}`:                             "{[the capability ALL] []}",
		`{"SecurityOpt": ["seccomp=unconfined"]}`:         "{[no default seccomp profile] []}",
		`{"SecurityOpt": ["apparmor:unconfined"]}`:        "{[] [apparmor:unconfined]}",
		`{"Privileged": true}`:                            "{[] [privileged mode]}",
		`{"Binds": ["/:/host"]}`:                          "{[] [a host mount]}",
		`{"Mounts": [{"Type": "bind"}]}`:                  "{[] [a host mount]}",
		`{"VolumesFrom": ["x"]}`:                          "{[] [a host mount]}",
		`{"Devices": [{"PathOnHost": "/dev/kvm"}]}`:       "{[] [a device]}",
		`{"DeviceCgroupRules": ["b *:* rwm"]}`:            "{[] [a device]}",
		`{"PidMode": "host", "IpcMode": "host"}`:          "{[] [the host's IPC namespace the host's PID namespace]}",
		`{"UTSMode": "host", "UsernsMode": "host"}`:       "{[] [the host's UTS namespace the host's user namespace]}",
		`{"Annotations": {"io.katacontainers.x": "any"}}`: "{[] [the annotation io.katacontainers.x]}",
	} {
		var c container.HostConfig
		if err := json.Unmarshal([]byte(settings), &c); err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(privileges(&c)); got != want {
			t.Errorf("%s: got %s, want %s", settings, got, want)
		}
	}
}
