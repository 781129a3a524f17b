package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/coreos/go-systemd/v22/dbus"

	"sbx/internal/config"
	"sbx/internal/docker"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/network"
	"sbx/proxies"
)

// hostOverhead is what the shim, the VMM and the companion use beside the guest's RAM.
const hostOverhead = 256 * config.MiB

// idle is a container's first process. The workload comes later, by exec, once the host has secured the guest.
var idle = []string{"sleep", "2147483647"}

// guest is a microVM that is ready for its workload.
type guest struct {
	container string
	env       []string
}

func (r Run) launch(ctx context.Context, spec Spec) (guest, error) {
	tools, err := ensureToolsImage(ctx)
	if err != nil {
		return guest{}, fmt.Errorf("make the tools image: %w", err)
	}
	if err := r.startSlice(ctx, spec.Host.GuestMemory()+hostOverhead); err != nil {
		return guest{}, err
	}
	companion, port, err := r.startCompanion(ctx, tools)
	if err != nil {
		return guest{}, fmt.Errorf("start the companion: %w", err)
	}
	port.Peers = []network.Peer{network.GatePeer(spec.Host.Network)}
	if err := port.Seal(); err != nil {
		return guest{}, err
	}
	token, err := proxies.Register(proxies.Grant{Run: r.ID, Address: port.Address, Scope: spec.Scope, Credential: spec.Credential})
	if err != nil {
		return guest{}, err
	}
	container, err := r.boot(ctx, r.guestSpec(spec, cmp.Or(spec.Image, tools), companion, port))
	if err != nil {
		return guest{}, err
	}
	launch, err := r.secure(ctx, container, port)
	if err != nil {
		return guest{}, err
	}
	if len(launch.VMProblems) > 0 && !spec.Probe && !spec.VMWaived {
		return guest{}, fmt.Errorf("the guest is not in a confined microVM, so its workload was not started: %s", strings.Join(launch.VMProblems, "; "))
	}
	env := append(proxies.GuestEnv(spec.Host, spec.Credential, token), "SBX_RUN="+r.ID, "SBX_TOKEN="+token)
	return guest{container, env}, launchFormat.Write(r.Path(launchFile), launch)
}

// startSlice bounds the run's memory on the host, which Kata does not.
func (r Run) startSlice(ctx context.Context, limit config.Size) error {
	return host.WithSystemd(ctx, func(systemd host.Systemd) error {
		return systemd.StartTransient(ctx, r.slice(), dbus.PropDescription("sbx guests of run "+r.ID),
			property("MemoryMax", uint64(limit)), property("MemorySwapMax", uint64(0)))
	})
}

// startCompanion makes the network namespace that a VM must find ready: Firecracker cannot add an interface later.
func (r Run) startCompanion(ctx context.Context, image string) (id string, port network.Port, err error) {
	id, err = docker.Create(ctx, docker.ContainerSpec{
		Name: "sbx-" + r.ID + "-net", Image: image, Command: idle, User: "65534:65534", Runtime: "runc",
		Network: paths.DockerNetwork, Slice: r.slice(), ReadOnly: true, DropCaps: []string{"ALL"},
		Labels: map[string]string{docker.RunLabel: r.ID},
	})
	if err != nil {
		return id, port, err
	}
	if err := docker.Start(ctx, id); err != nil {
		return id, port, err
	}
	details, err := docker.Inspect(ctx, id)
	if err != nil {
		return id, port, err
	}
	port, err = network.FindPort(details)
	return id, port, err
}

func (r Run) guestSpec(spec Spec, image, companion string, port network.Port) docker.ContainerSpec {
	container := docker.ContainerSpec{
		Name: "sbx-" + r.ID, Image: image, Command: idle,
		User:    "0:0", // for a name, the host would read the passwd file that the guest can write
		Runtime: paths.KataRuntime, Network: "container:" + companion, Slice: r.slice(), Memory: int64(spec.Host.Agents.Memory),
		DropCaps: []string{"MKNOD"}, // with it, the guest opens its disk raw
		Labels:   map[string]string{docker.RunLabel: r.ID, network.PortLabel: port.Label()},
	}
	if spec.Probe {
		container.AddCaps = []string{"NET_ADMIN"}
	}
	return container
}

func (Run) boot(ctx context.Context, spec docker.ContainerSpec) (string, error) {
	id, err := docker.Create(ctx, spec)
	if err != nil {
		return "", fmt.Errorf("create the guest from %s: %w", spec.Image, err)
	}
	began := time.Now()
	if err := docker.Start(ctx, id); err != nil {
		return "", fmt.Errorf("boot the microVM: %w%s", err, host.JournalSince(context.WithoutCancel(ctx), began, "--identifier=kata", "--priority=warning"))
	}
	return id, nil
}

// secure does what has to come between a guest's boot and its workload, and notes what the host sees of it.
func (r Run) secure(ctx context.Context, container string, port network.Port) (Launch, error) {
	details, err := docker.Inspect(ctx, container)
	if err != nil {
		return Launch{}, err
	}
	link, err := net.InterfaceByName(port.Link)
	if err != nil {
		return Launch{}, err
	}
	launch := Launch{Time: time.Now().UTC(), Container: container, Port: port, PortIndex: link.Index, HostMounts: details.HostMounts}
	disk, err := releaseDisk(container)
	if err != nil {
		return launch, err
	}
	launch.VMM, launch.VMProblems, err = r.confineVMM(container, disk)
	return launch, err
}
