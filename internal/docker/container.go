//go:build linux

package docker

import (
	"context"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
)

// RunLabel is on every container that sbx starts, and holds the id of its run.
const RunLabel = "sbx.run"

// Container is one line of Docker's list.
type Container struct {
	ID       string
	Name     string
	Labels   map[string]string
	Networks []string
}

// Running lists the containers that are up, paused ones included.
var Running = daemonFact(func(ctx context.Context) ([]Container, error) {
	return list(ctx, client.ContainerListOptions{})
})

// ContainersOfRun lists a run's containers, whether they are up or not.
func ContainersOfRun(ctx context.Context, run string) ([]Container, error) {
	return list(ctx, client.ContainerListOptions{All: true, Filters: client.Filters{}.Add("label", RunLabel+"="+run)})
}

func list(ctx context.Context, options client.ContainerListOptions) ([]Container, error) {
	answer, err := api().ContainerList(ctx, options)
	containers := make([]Container, len(answer.Items))
	for i, item := range answer.Items {
		containers[i] = containerOf(item)
	}
	return containers, err
}

func containerOf(item container.Summary) Container {
	c := Container{ID: item.ID, Name: strings.TrimPrefix(strings.Join(item.Names, ","), "/"), Labels: item.Labels}
	if item.NetworkSettings != nil {
		c.Networks = slices.Sorted(maps.Keys(item.NetworkSettings.Networks))
	}
	return c
}

// ContainerSpec is all that sbx can ask of a container. It has no field for
// privileged mode, a mount, a device or an annotation, so no caller can add one.
type ContainerSpec struct {
	Name     string
	Image    string
	Command  []string
	User     string
	Runtime  string
	Network  string   // a network's name, or container:ID
	Hosts    []string // name:address
	Slice    string
	Memory   int64
	ReadOnly bool
	AddCaps  []string
	DropCaps []string
	// NoSeccomp is for inside a microVM, where the filter guards the guest's own kernel.
	NoSeccomp bool
	// Favoured is for inside a microVM too. Its processes start spared by the OOM killer, and may lock memory and raise their priority.
	Favoured bool
	Labels   map[string]string
}

// Create makes a container and returns its id.
func Create(ctx context.Context, spec ContainerSpec) (string, error) {
	noInit := false // the daemon's default may be to mount one from the host
	security := []string{"no-new-privileges"}
	if spec.NoSeccomp {
		security = append(security, "seccomp=unconfined")
	}
	oomScore, limits := 0, []*container.Ulimit(nil)
	if spec.Favoured {
		oomScore, limits = -1000, []*container.Ulimit{{Name: "memlock", Soft: -1, Hard: -1}, {Name: "nice", Soft: 40, Hard: 40}}
	}
	created, err := api().ContainerCreate(ctx, client.ContainerCreateOptions{
		Name: spec.Name,
		Config: &container.Config{
			Image: spec.Image, Entrypoint: spec.Command, User: spec.User, Labels: spec.Labels,
			Healthcheck: &container.HealthConfig{Test: []string{"NONE"}},
		},
		HostConfig: &container.HostConfig{
			Runtime: spec.Runtime, NetworkMode: container.NetworkMode(spec.Network), ReadonlyRootfs: spec.ReadOnly, ExtraHosts: spec.Hosts,
			CapAdd: spec.AddCaps, CapDrop: spec.DropCaps, SecurityOpt: security, Init: &noInit, OomScoreAdj: oomScore,
			LogConfig: container.LogConfig{Type: "none"},
			Resources: container.Resources{CgroupParent: spec.Slice, Memory: spec.Memory, Ulimits: limits},
		},
	})
	return created.ID, err
}

// Start starts a container.
func Start(ctx context.Context, id string) error {
	_, err := api().ContainerStart(ctx, id, client.ContainerStartOptions{})
	return err
}

// Signal signals a container's first process.
func Signal(ctx context.Context, id string, signal syscall.Signal) error {
	_, err := api().ContainerKill(ctx, id, client.ContainerKillOptions{Signal: strconv.Itoa(int(signal))})
	return err
}

// SetMemory changes a container's limit.
func SetMemory(ctx context.Context, id string, bytes int64) error {
	_, err := api().ContainerUpdate(ctx, id, client.ContainerUpdateOptions{Resources: &container.Resources{Memory: bytes, MemorySwap: 2 * bytes}})
	return err
}

// Stop stops a container as docker stop does.
func Stop(ctx context.Context, id string) error {
	_, err := api().ContainerStop(ctx, id, client.ContainerStopOptions{})
	if errdefs.IsNotFound(err) {
		return nil
	}
	return err
}

// Strangers names the containers that sbx did not start.
func Strangers(containers []Container) []string {
	var names []string
	for _, c := range containers {
		if c.Labels[RunLabel] == "" {
			names = append(names, c.Name)
		}
	}
	return names
}

// Details is what Docker knows of one container.
type Details struct {
	Running    bool
	Namespace  string // the path of its network namespace
	Address    netip.Addr
	MAC        net.HardwareAddr
	HostMounts []string
	// NetworkFiles are the host's copies of its hosts, resolv.conf and hostname.
	NetworkFiles []string
}

// Inspect describes a container that is on at most one network.
func Inspect(ctx context.Context, id string) (Details, error) {
	answer, err := api().ContainerInspect(ctx, id, client.ContainerInspectOptions{})
	if err != nil {
		return Details{}, err
	}
	c := answer.Container
	details := Details{Running: c.State.Running, Namespace: c.NetworkSettings.SandboxKey, NetworkFiles: []string{c.HostsPath, c.ResolvConfPath, c.HostnamePath}}
	for _, endpoint := range c.NetworkSettings.Networks {
		details.Address, details.MAC = endpoint.IPAddress, net.HardwareAddr(endpoint.MacAddress)
	}
	for _, mount := range c.Mounts {
		details.HostMounts = append(details.HostMounts, mount.Source)
	}
	return details, nil
}

// Remove kills and deletes a container with its disk, if it is there.
func Remove(ctx context.Context, id string) error { return remove(ctx, id, true) }

// RemoveKeepingVolumes is Remove for someone else's container, whose data may be in a volume with no name.
func RemoveKeepingVolumes(ctx context.Context, id string) error { return remove(ctx, id, false) }

func remove(ctx context.Context, id string, volumes bool) error {
	_, err := api().ContainerRemove(ctx, id, client.ContainerRemoveOptions{Force: true, RemoveVolumes: volumes})
	if errdefs.IsNotFound(err) {
		return nil
	}
	return err
}
