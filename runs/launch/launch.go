package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"github.com/coreos/go-systemd/v22/dbus"
	"golang.org/x/sync/errgroup"

	"sbx/guest"
	"sbx/internal/docker"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/network"
	"sbx/runs/image"
	"sbx/runs/record"
	"sbx/runs/vmm"
)

// microVM is one of a run's microVMs: the agent's, or a target's.
type microVM struct {
	name      string // of its container
	image     string
	companion string
	record.Launch
}

// launch brings up the run's guests, the agent's first in the list, each ready for its workload.
func (r Unit) launch(ctx context.Context, spec record.Spec) ([]microVM, error) {
	tools, err := image.EnsureTools(ctx)
	if err != nil {
		return nil, fmt.Errorf("make the tools image: %w", vmm.Diagnose(err))
	}
	if err := r.startSlice(ctx, spec); err != nil {
		return nil, err
	}
	guests, err := r.wire(ctx, spec, tools)
	if err != nil {
		return nil, err
	}
	// One that fails does not cancel the others: a boot cut short is the hardest thing to clear away.
	var group errgroup.Group
	for i := range guests {
		group.Go(func() error { return r.boot(ctx, spec, &guests[i]) })
	}
	return guests, group.Wait()
}

// startSlice bounds what the run takes of the host, which Kata does not. With a weight, busy runs share the CPUs evenly.
func (r Unit) startSlice(ctx context.Context, spec record.Spec) error {
	const tasksPerGuest = 1024 // far more threads than a shim and a VMM with 32 vCPUs have
	return host.WithSystemd(ctx, func(systemd host.Systemd) error {
		return systemd.StartTransient(ctx, r.Slice(), dbus.PropDescription("sbx guests of run "+r.ID),
			property("MemoryMax", uint64(spec.MemoryLimit())), property("MemorySwapMax", uint64(0)),
			property("TasksMax", uint64(tasksPerGuest*spec.Guests())), property("CPUWeight", uint64(100)))
	})
}

// wire gives each guest its place on the bridge: the agent may call the gate and its targets, and a target may call nothing.
func (r Unit) wire(ctx context.Context, spec record.Spec, tools string) ([]microVM, error) {
	guests := make([]microVM, spec.Guests())
	servers := []network.Peer{network.GatePeer(spec.Host.Network)}
	var group errgroup.Group
	for i, target := range spec.Job.Targets {
		g := &guests[i+1]
		g.name, g.image = "sbx-"+r.ID+"-"+target.Name, cmp.Or(spec.Baked[i+1], tools)
		group.Go(func() error { return r.startCompanion(ctx, g, tools, nil) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	var hosts []string // so the agent's companion comes last
	for i, target := range spec.Job.Targets {
		g := guests[i+1]
		servers = append(servers, network.Peer{Endpoint: g.Port.Endpoint, Ports: target.Ports})
		hosts = append(hosts, target.Name+":"+g.Port.Address.String())
	}
	agent := &guests[0]
	agent.name, agent.image = "sbx-"+r.ID, cmp.Or(spec.Baked[0], tools)
	if err := r.startCompanion(ctx, agent, tools, hosts); err != nil {
		return nil, err
	}
	agent.Port.Servers = servers
	for i, target := range spec.Job.Targets {
		guests[i+1].Port.Clients = []network.Peer{{Endpoint: agent.Port.Endpoint, Ports: target.Ports}}
	}
	return guests, nil
}

// startCompanion makes the network namespace that a VM must find ready: Firecracker cannot add an interface later.
func (r Unit) startCompanion(ctx context.Context, g *microVM, image string, hosts []string) (err error) {
	g.companion, err = r.startContainer(ctx, docker.ContainerSpec{
		Name: g.name + ".net", Image: image, Command: []string{"sleep", "2147483647"}, User: "65534:65534", Runtime: "runc",
		Network: paths.DockerNetwork, Hosts: hosts, ReadOnly: true, DropCaps: []string{"ALL"}, Labels: map[string]string{},
	})
	if err != nil {
		return fmt.Errorf("start the companion of %s: %w", g.name, vmm.Diagnose(err))
	}
	details, err := docker.Inspect(ctx, g.companion)
	if err == nil {
		g.Port, err = network.FindPort(details)
	}
	return err
}

// startContainer notes the container in the record first, so that what it leaves is found even once Docker has forgotten it.
func (r Unit) startContainer(ctx context.Context, spec docker.ContainerSpec) (string, error) {
	spec.Slice, spec.Labels[docker.RunLabel] = r.Slice(), r.ID
	id, err := docker.Create(ctx, spec)
	if err != nil {
		return "", err
	}
	list, err := os.OpenFile(r.Path(record.ContainersFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return "", err
	}
	_, err = fmt.Fprintln(list, id)
	if err := errors.Join(err, list.Close()); err != nil {
		return "", err
	}
	return id, docker.Start(ctx, id)
}

// boot starts a guest on an idle process. Its workload comes later, by exec, once the host has secured it.
func (r Unit) boot(ctx context.Context, spec record.Spec, g *microVM) (err error) {
	if err := g.Port.AttachFilters(); err != nil {
		return err
	}
	if err := docker.RestoreHeld(ctx, g.image); err != nil {
		return err
	}
	began := time.Now()
	if g.Container, err = r.startContainer(ctx, g.containerSpec(spec)); err != nil {
		return fmt.Errorf("boot %s: %w", g.name, vmm.DiagnoseBoot(ctx, err, began))
	}
	if err := r.secure(ctx, g); err != nil {
		return err
	}
	if problems := spec.Unaccepted(g.VMProblems); len(problems) > 0 && !spec.IsScripted() {
		return fmt.Errorf("%s is not in a confined microVM, so nothing was run in it: %s", g.name, strings.Join(problems, "; "))
	}
	return nil
}

func (g microVM) containerSpec(spec record.Spec) docker.ContainerSpec {
	container := docker.ContainerSpec{
		Name: g.name, Image: g.image, Command: guest.Idle.With(),
		User:    "0:0", // for a name, the host would read the passwd file that the guest can write
		Runtime: vmm.Runtime, Network: "container:" + g.companion, Memory: int64(spec.Host.Agents.Memory),
		OOMExempt: true,              // for the first process. The workload is guest.Killable
		DropCaps:  []string{"MKNOD"}, // with it, the guest opens its disk raw
		Labels:    map[string]string{network.PortLabel: g.Port.Label()},
	}
	if spec.Probe {
		container.AddCaps, container.DropCaps, container.NoSeccomp = []string{"ALL"}, nil, true
	}
	return container
}

// secure does what has to come between a guest's boot and its workload, and notes what the host sees of it.
func (r Unit) secure(ctx context.Context, g *microVM) error {
	disk, err := vmm.ReleaseDisk(g.Container)
	if err != nil {
		return err
	}
	details, err := docker.Inspect(ctx, g.Container)
	if err != nil {
		return err
	}
	link, err := net.InterfaceByName(g.Port.Link)
	if err != nil {
		return err
	}
	g.Time, g.Disk, g.PortIndex, g.HostMounts = time.Now().UTC(), disk, link.Index, details.HostMounts
	g.VMM, g.VMProblems, err = vmm.Confine(r.Run, g.Container, disk)
	return err
}
