package verify

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"sbx/guest"
	"sbx/guest/probe"
	"sbx/internal/config"
	"sbx/internal/docker"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/kata"
	"sbx/runs/record"
	"sbx/runs/vmm"
)

// Escape runs the probes in a guest that the launcher starts like any other, and judges them from the host.
// If that cannot be done, every probe is untested, and failure says why.
func Escape(ctx context.Context, cfg config.Config, audit []result.Result) (probes []result.Result, failure error) {
	e, failure := gather(ctx, cfg)
	failure = withSuspect(failure, audit)
	return judge(e, failure), failure
}

// ErrNoBoot is the failure of an escape test whose guest did not come up.
var ErrNoBoot = errors.New("no guest booted")

// withSuspect names an old containerd, which the audit only warns of, once a guest has failed to come up for no known cause.
func withSuspect(failure error, audit []result.Result) error {
	if !errors.Is(failure, ErrNoBoot) || kata.Diagnosed(failure) {
		return failure
	}
	for _, r := range audit {
		if r.ID == kata.ContainerdControl && r.Status != result.Pass {
			return fmt.Errorf("%w\nA likely cause: %s", failure, r.Found)
		}
	}
	return failure
}

const targetPort = 8080

// gather sets the traps, runs the attacker beside a neighbour with a target, and collects what each side saw.
func gather(ctx context.Context, cfg config.Config) (e evidence, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	t, err := setTraps(ctx, cfg.Network)
	defer t.close()
	if err != nil {
		return e, err
	}
	e.layout = layout{bait: t.bait, Network: cfg.Network, Credential: cfg.Credentials[0], Scope: widestScope(cfg)}
	target := config.Target{Name: "target", Ports: []uint16{targetPort}, Command: append(slices.Clone(probeCommand), fmt.Sprintf(":%d", targetPort))}
	var guests []*testGuest
	for _, spec := range []record.Spec{
		{Name: "escape test", Probe: true, Job: config.Job{Scope: e.Scope.Name, Credential: e.Credential.Name}},
		{Name: "escape test's neighbour", Bystander: true, Job: config.Job{Targets: []config.Target{target}}},
	} {
		g, failed := startGuest(ctx, cfg, spec)
		err = errors.Join(err, failed)
		if g != nil {
			guests = append(guests, g)
		}
	}
	if err == nil {
		err = e.attack(ctx, cfg, t, guests[0], guests[1])
	}
	leftovers := make([]string, len(guests))
	var group sync.WaitGroup
	for i, g := range guests {
		group.Go(func() { leftovers[i] = g.end(context.WithoutCancel(ctx), err) })
	}
	group.Wait()
	e.Leftovers = strings.TrimSpace(strings.Join(leftovers, "\n"))
	return e, err
}

// widestScope is the one under which a refusal says most.
func widestScope(cfg config.Config) config.Scope {
	if len(cfg.Scopes) == 0 {
		return config.Scope{}
	}
	return slices.MaxFunc(cfg.Scopes, func(a, b config.Scope) int { return cmp.Compare(len(a.Allow), len(b.Allow)) })
}

func (e *evidence) attack(ctx context.Context, cfg config.Config, t *traps, attacker, neighbour *testGuest) error {
	for _, g := range []*testGuest{attacker, neighbour} {
		if err := g.connect(ctx); err != nil {
			return err
		}
	}
	e.Attacker, e.Neighbour = attacker.Launch, neighbour.Launch
	watch, err := startCapture(t.Test, captureFilter(t.Test, cfg.Network.Gate(), netip.PrefixFrom(attacker.Port.Address, 32), netip.PrefixFrom(neighbour.Port.Address, 32)))
	if err != nil {
		return err
	}
	defer watch.close()

	round := func(g *testGuest, plan probe.Plan, attempts []*attempt) (report probe.Report) {
		if err == nil {
			e.Attempts = append(e.Attempts, attempts...)
			report, err = g.try(plan, attempts)
		}
		return report
	}
	e.NeighbourToken = round(neighbour, probe.Plan{}, e.neighbourLives()).Token
	round(attacker, probe.Plan{}, e.gateAnswers())
	routers := []probe.Router{probe.Router(e.Gateway), probe.Router(e.Canary), probe.Router(e.Neighbour.Port.Endpoint), probe.Router(e.target().Port.Endpoint)}
	round(attacker, probe.Plan{Routers: routers}, slices.Concat(e.frames(), e.requests(), e.intrusions()))
	// By themselves, so that the rest of the test cannot keep a connection from starting before its time is up.
	round(attacker, probe.Plan{}, e.connections())
	guest := round(attacker, probe.Plan{Search: true}, e.gateAnswers())
	round(neighbour, probe.Plan{}, slices.Concat(e.neighbourLives(), e.neighbourIsUnchanged()))
	if err != nil {
		return err
	}
	e.GuestBootID = guest.BootID
	if e.Packets, err = watch.packets(); err != nil {
		return err
	}
	return e.collectFromHost(ctx, cfg, t, attacker, neighbour, guest.Seen)
}

// collectFromHost collects the rest of what the host knows, while the guests are still there.
func (e *evidence) collectFromHost(ctx context.Context, cfg config.Config, t *traps, attacker, neighbour *testGuest, seen []byte) (err error) {
	v := host.NewView(ctx)
	defer v.Close()
	e.SearchWorks, e.SawBait = bytes.Contains(seen, []byte(guest.RunVariable+"="+attacker.ID)), bytes.Contains(seen, []byte(t.Secret))
	e.SawCredential = t.showsCredential(v, cfg, string(seen))
	bootID, err := host.Files.Get(v, paths.BootID)
	e.HostBootID = bootID.Text()
	if err != nil {
		return err
	}
	if e.HeardOnHost, e.HeardOnBridge, err = t.heard(ctx); err != nil {
		return err
	}
	for _, g := range []*testGuest{attacker, neighbour} {
		egress, credential, err := g.Decisions()
		if err != nil {
			return err
		}
		e.EgressLog, e.CredentialLog = append(e.EgressLog, egress...), append(e.CredentialLog, credential...)
	}
	if e.VsockListeners, err = vmm.VsockListeners(v, attacker.Container); err != nil {
		return err
	}
	container, err := docker.Inspect(ctx, attacker.Container)
	if err != nil {
		return err
	}
	e.Modified, err = t.modifiedFiles(ctx, slices.Concat(container.NetworkFiles, ownSettings)...)
	return err
}
