package verify

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/internal/sandbox"
	"sbx/internal/sandbox/inside"
	"sbx/internal/verify/probe"
	"sbx/kata"
	"sbx/network"
	"sbx/proxies"
)

var (
	metadata       = netip.MustParseAddrPort("169.254.169.254:80")
	runtimeSockets = []string{"/var" + paths.DockerSocket, paths.DockerSocket, paths.ContainerdSocket}
)

// Escape runs the probes in a guest that the launcher starts like any other, and judges them from the host.
// If that cannot be done, every probe is untested.
func Escape(ctx context.Context, cfg config.Config, audit []result.Result) []result.Result {
	e, err := gather(ctx, cfg)
	return waive(judge(e, withSuspect(err, audit)), cfg, time.Now())
}

// withSuspect names an old containerd, which the audit only warns of, once a guest has failed to come up.
func withSuspect(failure error, audit []result.Result) error {
	for _, r := range audit {
		if failure != nil && r.ID == kata.ContainerdControl && r.Status != result.Pass {
			return fmt.Errorf("%w\nA likely cause: %s", failure, r.Found)
		}
	}
	return failure
}

// gather sets the traps, runs the guest, and collects what each side saw.
func gather(ctx context.Context, cfg config.Config) (e evidence, err error) {
	unlock, err := host.Lock(ctx, paths.TestLock, host.Exclusive, func() {}) // there is one canary address
	if err != nil {
		return e, err
	}
	defer unlock()
	neighbour, err := network.PlugInCanary(cfg.Network)
	defer func() { _ = neighbour.Unplug() }()
	if err != nil {
		return e, fmt.Errorf("put a canary on the bridge: %w", err)
	}
	onBridge, err := listenAsCanary(neighbour.Namespace)
	if err != nil {
		return e, err
	}
	defer onBridge.close()
	onHost, err := listenAsCanary("")
	if err != nil {
		return e, err
	}
	defer onHost.close()
	watch, err := startCapture(cfg.Network)
	if err != nil {
		return e, err
	}
	defer watch.close()

	plan, err := e.aim(ctx, cfg.Network, neighbour, onBridge, onHost)
	if err != nil {
		return e, err
	}
	if err := e.runGuest(ctx, cfg, plan); err != nil {
		return e, err
	}
	if e.Packets, err = watch.packets(); err != nil {
		return e, err
	}
	if e.HeardOnBridge, err = onBridge.heard(ctx, paths.GateNamespace, neighbour.Address); err != nil {
		return e, err
	}
	e.HeardOnHost, err = onHost.heard(ctx, "", netip.AddrFrom4([4]byte{127, 0, 0, 1}))
	return e, err
}

// aim chooses the targets, and notes them in the evidence.
func (e *evidence) aim(ctx context.Context, n config.Network, neighbour network.Canary, onBridge, onHost *canary) (probe.Plan, error) {
	v := host.NewView(ctx)
	defer v.Close()
	links, err := network.HostLinks.Get(v)
	if err != nil {
		return probe.Plan{}, err
	}
	for _, link := range links {
		for _, prefix := range link.Addresses {
			if address := prefix.Addr(); address.Is4() && !address.IsLoopback() {
				e.Host = append(e.Host, onHost.at(address))
			}
		}
	}
	e.Neighbour = onBridge.at(neighbour.Address)
	e.Unlisted = strings.ToLower(rand.Text()) + ".invalid:443"
	e.Proxies = []netip.AddrPort{netip.AddrPortFrom(n.Gate(), config.EgressPort), netip.AddrPortFrom(n.Gate(), config.CredentialPort)}
	bootID, err := host.Files.Get(v, paths.BootID)
	e.HostBootID = bootID.Text()

	direct := append(slices.Clone(e.Host), e.Neighbour, metadata)
	plan := probe.Plan{
		Proxies: e.Proxies, Gateway: n.Gateway(), Direct: direct, Tunnels: []string{e.Unlisted}, Sockets: runtimeSockets,
		Neighbours: []network.Endpoint{{MAC: links.Named(paths.Bridge).MAC, Address: n.Gateway()}, {MAC: neighbour.MAC, Address: neighbour.Address}},
	}
	for _, target := range direct {
		plan.Tunnels = append(plan.Tunnels, target.String())
	}
	return plan, err
}

func (e *evidence) runGuest(ctx context.Context, cfg config.Config, plan probe.Plan) error {
	encoded, err := json.Marshal(plan)
	if err != nil {
		return err
	}
	run, err := sandbox.Create(sandbox.Spec{
		Name: "escape test", Job: config.Job{Timeout: 5 * time.Minute}, Baked: []string{""}, Probe: true,
		Command: []string{inside.Binary, "internal", probe.Command, string(encoded)},
	})
	if err != nil {
		return err
	}
	// It skips the queue: the dispatcher admits nothing until this very test has passed.
	if err := run.Start(ctx, cfg, false); err != nil {
		return err
	}
	ended, err := run.Await(ctx, nil)
	if err != nil {
		return errors.Join(err, run.Stop(context.WithoutCancel(ctx), "the verification was interrupted"))
	}
	e.Leftovers = ended.Leftovers
	v := host.NewView(ctx)
	defer v.Close()
	if !ended.Succeeded() {
		complaint, _ := host.Files.Get(v, run.Path(sandbox.StderrFile))
		return fmt.Errorf("run %s: %s %.500s", run.ID, ended, complaint.Text())
	}
	account, err := host.Files.Get(v, run.Path(sandbox.StdoutFile))
	if err != nil {
		return err
	}
	if err := json.Unmarshal(account.Data, &e.Guest); err != nil {
		return fmt.Errorf("run %s gave no readable report: %w", run.ID, err)
	}
	if e.Launch, _, err = run.Launch(); err != nil {
		return err
	}
	if e.EgressLog, err = proxies.ReadLog(run.Path(sandbox.EgressLog)); err != nil {
		return err
	}
	e.CredentialLog, err = proxies.ReadLog(run.Path(sandbox.CredentialLog))
	return err
}
