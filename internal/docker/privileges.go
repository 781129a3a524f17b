//go:build linux

package docker

import (
	"fmt"
	"slices"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"sbx/internal/host"
)

// Privileges are what a container was given beyond Docker's defaults, each in a few words that hold no secret.
type Privileges struct {
	// Inner privileges act on the kernel that the container runs on. In a microVM, that is the guest's own.
	Inner []string
	// Outer privileges reach the host, whatever the runtime.
	Outer []string
}

// PrivilegesOf describes a container by id. One that is gone has none.
var PrivilegesOf = host.NewKeyed(func(v *host.View, id string) (Privileges, error) {
	response, err := api().ContainerInspect(v.Context(), id, client.ContainerInspectOptions{})
	if errdefs.IsNotFound(err) {
		return Privileges{}, nil
	} else if err != nil {
		return Privileges{}, fmt.Errorf("ask Docker: %w", err)
	}
	return privileges(response.Container.HostConfig), nil
})

func privileges(c *container.HostConfig) (p Privileges) {
	for _, capability := range c.CapAdd {
		p.Inner = append(p.Inner, "the capability "+capability)
	}
	for _, option := range c.SecurityOpt {
		name, value, _ := strings.Cut(strings.Replace(option, ":", "=", 1), "=")
		switch {
		case name == "seccomp":
			p.Inner = append(p.Inner, "no default seccomp profile")
		case value == "unconfined" || value == "disable":
			p.Outer = append(p.Outer, option)
		}
	}
	for what, given := range map[string]bool{
		"privileged mode": c.Privileged,
		// A volume that the image declares is in none of these: it starts empty, and goes with the container.
		"a host mount":              len(c.Binds)+len(c.Mounts)+len(c.VolumesFrom) > 0,
		"a device":                  len(c.Devices)+len(c.DeviceCgroupRules)+len(c.DeviceRequests) > 0,
		"the host's PID namespace":  c.PidMode.IsHost(),
		"the host's IPC namespace":  c.IpcMode.IsHost(),
		"the host's UTS namespace":  c.UTSMode.IsHost(),
		"the host's user namespace": c.UsernsMode.IsHost(),
	} {
		if given {
			p.Outer = append(p.Outer, what)
		}
	}
	for name := range c.Annotations {
		if strings.HasPrefix(name, "io.katacontainers.") {
			p.Outer = append(p.Outer, "the annotation "+name)
		}
	}
	slices.Sort(p.Outer)
	return p
}
