//go:build linux

package docker

import (
	"context"
	"net"
	"net/netip"
	"strconv"
	"syscall"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
)

// RunLabel is on every container that sbx starts, and holds the id of its run.
const RunLabel = "sbx.run"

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
	// NoSeccomp turns off the seccomp filter. It is only for a microVM, where the filter protects no more than the guest's own kernel.
	NoSeccomp bool
	// OOMExempt exempts the container's processes from the OOM killer, and lets them lock memory and raise their priority. It is only for a microVM.
	OOMExempt bool
	Labels    map[string]string
}

// Create makes a container and returns its id.
func Create(ctx context.Context, spec ContainerSpec) (string, error) {
	created, err := api().ContainerCreate(ctx, spec.createOptions())
	return created.ID, err
}

func (spec ContainerSpec) createOptions() client.ContainerCreateOptions {
	hostConfig := &container.HostConfig{
		Runtime: spec.Runtime, NetworkMode: container.NetworkMode(spec.Network), ReadonlyRootfs: spec.ReadOnly, ExtraHosts: spec.Hosts,
		CapAdd: spec.AddCaps, CapDrop: spec.DropCaps, SecurityOpt: []string{"no-new-privileges"},
		Init:      new(false), // the daemon's default may be to mount an init from the host
		LogConfig: container.LogConfig{Type: "none"},
		Resources: container.Resources{CgroupParent: spec.Slice, Memory: spec.Memory},
	}
	if spec.NoSeccomp {
		hostConfig.SecurityOpt = append(hostConfig.SecurityOpt, "seccomp=unconfined")
	}
	if spec.OOMExempt {
		hostConfig.OomScoreAdj = -1000
		hostConfig.Ulimits = []*container.Ulimit{{Name: "memlock", Soft: -1, Hard: -1}, {Name: "nice", Soft: 40, Hard: 40}}
	}
	return client.ContainerCreateOptions{
		Name: spec.Name,
		Config: &container.Config{
			Image: spec.Image, Entrypoint: spec.Command, User: spec.User, Labels: spec.Labels,
			Healthcheck: &container.HealthConfig{Test: []string{"NONE"}},
		},
		HostConfig: hostConfig,
	}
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

// Stop stops a container as docker stop does. A container that is gone is not an error.
func Stop(ctx context.Context, id string) error {
	_, err := api().ContainerStop(ctx, id, client.ContainerStopOptions{})
	return ignoreNotFound(err)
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
	response, err := api().ContainerInspect(ctx, id, client.ContainerInspectOptions{})
	if err != nil {
		return Details{}, err
	}
	return detailsOf(response.Container), nil
}

func detailsOf(c container.InspectResponse) Details {
	details := Details{Running: c.State.Running, Namespace: c.NetworkSettings.SandboxKey, NetworkFiles: []string{c.HostsPath, c.ResolvConfPath, c.HostnamePath}}
	for _, endpoint := range c.NetworkSettings.Networks {
		details.Address, details.MAC = endpoint.IPAddress, net.HardwareAddr(endpoint.MacAddress)
	}
	for _, mount := range c.Mounts {
		details.HostMounts = append(details.HostMounts, mount.Source)
	}
	return details
}

// Remove kills and deletes a container with its disk, if it is there.
func Remove(ctx context.Context, id string) error { return remove(ctx, id, true) }

// RemoveKeepingVolumes is Remove for someone else's container, whose data may be in a volume with no name.
func RemoveKeepingVolumes(ctx context.Context, id string) error { return remove(ctx, id, false) }

func remove(ctx context.Context, id string, volumes bool) error {
	_, err := api().ContainerRemove(ctx, id, client.ContainerRemoveOptions{Force: true, RemoveVolumes: volumes})
	return ignoreNotFound(err)
}

func ignoreNotFound(err error) error {
	if errdefs.IsNotFound(err) {
		return nil
	}
	return err
}
