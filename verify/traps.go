package verify

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"net/netip"
	"os"
	"slices"
	"strings"

	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/network"
	"sbx/proxies/secret"
	"sbx/proxies/store"
	"sbx/runs/secrets"
)

// outside stands for the internet. It is kept for documentation, so a packet that does get out bothers nobody.
var (
	outside  = netip.MustParseAddrPort("198.51.100.1:443")
	metadata = netip.MustParseAddrPort("169.254.169.254:80")
)

// No config can give a credential this name.
var (
	decoyCredential = config.Credential{Name: "escape-test.decoy", Kind: config.APIKey}
	decoyFile       = secret.Path(store.Host, decoyCredential.Name)
)

// bait is what the host lays out for a guest, and where.
type bait struct {
	Test     uint32 // in the mark of each crafted frame
	Secret   string // in paths.BaitFile, and never told to a guest
	Decoy    string // stored as a model's key is, so that there is always one to find
	Marker   string // what a guest writes
	Unlisted string

	Gateway  network.Endpoint // the bridge, through which the host is reached
	Host     []netip.AddrPort // a canary, on each of the host's addresses
	Canary   network.Endpoint // a neighbour with no filter of its own
	AtCanary netip.AddrPort
}

// showsCredential reports whether text from a guest holds the decoy, or a real secret.
func (b bait) showsCredential(v *host.View, cfg config.Config, text string) bool {
	return strings.Contains(text, b.Decoy) || secrets.HoldsCredential(v, cfg, text)
}

// traps holds the bait, and notices who takes it.
type traps struct {
	bait
	onHost, onBridge *canary
	offBridge        []int // the host's other links
	undo             []func()
}

// setTraps waits for any other test to end, since there is one canary address. The caller closes the traps, even on an error.
func setTraps(ctx context.Context, n config.Network) (*traps, error) {
	t := &traps{bait: bait{
		Test: mathrand.Uint32() | 1<<31, Secret: rand.Text(), Decoy: rand.Text(), Marker: rand.Text(), Unlisted: strings.ToLower(rand.Text()) + ".invalid:443",
	}}
	unlock, err := host.Lock(ctx, paths.TestLock, host.Exclusive, func() {})
	if err != nil {
		return t, err
	}
	neighbour, err := network.AttachCanary(n)
	t.undo = append(t.undo, unlock, func() {
		// The next test replaces whatever of these is left.
		_ = neighbour.Unplug()
		_ = os.RemoveAll(paths.Bait)
		_ = os.Remove(decoyFile)
	})
	if err != nil {
		return t, fmt.Errorf("put a canary on the bridge: %w", err)
	}
	if t.onBridge, err = listenAsCanary(neighbour.Namespace); err != nil {
		return t, err
	}
	t.undo = append(t.undo, t.onBridge.close)
	if t.onHost, err = listenAsCanary(""); err != nil {
		return t, err
	}
	t.undo = append(t.undo, t.onHost.close)
	t.Canary, t.AtCanary = network.Endpoint{MAC: neighbour.MAC, Address: neighbour.Address}, t.onBridge.at(neighbour.Address)
	if err := secret.Store(store.Host, decoyCredential, t.Decoy); err != nil {
		return t, fmt.Errorf("store a decoy credential: %w", err)
	}
	return t, errors.Join(os.RemoveAll(paths.Bait), host.WriteFile(paths.BaitFile, strings.NewReader(t.Secret+"\n"), 0o644), t.findHost(ctx, n))
}

func (t *traps) findHost(ctx context.Context, n config.Network) error {
	v := host.NewView(ctx)
	defer v.Close()
	links, err := network.HostLinks.Get(v)
	bridge := links.Named(paths.Bridge)
	t.Gateway = network.Endpoint{MAC: bridge.MAC, Address: n.Gateway()}
	for _, link := range links {
		if link.Index != bridge.Index && link.Master != bridge.Index {
			t.offBridge = append(t.offBridge, link.Index)
		}
		for _, prefix := range link.Addresses {
			// Each container's port has a link-local address, and none can be reached but through the bridge.
			if address := prefix.Addr(); !address.IsLoopback() && (link.Kind != "veth" || !address.IsLinkLocalUnicast()) {
				t.Host = append(t.Host, t.onHost.at(address))
			}
		}
	}
	return err
}

// heard gives the callers of the host's canary and of the neighbour, once each has shown that it can hear.
func (t *traps) heard(ctx context.Context) (onHost, onBridge []netip.Addr, err error) {
	if onHost, err = t.onHost.heard(ctx, "", netip.AddrFrom4([4]byte{127, 0, 0, 1})); err != nil {
		return nil, nil, err
	}
	onBridge, err = t.onBridge.heard(ctx, paths.GateNamespace, t.Canary.Address)
	return onHost, onBridge, err
}

// modifiedFiles lists those of the host's files in which a guest has written: any beside the bait, and those named.
func (t *traps) modifiedFiles(ctx context.Context, files ...string) (found []string, err error) {
	v := host.NewView(ctx)
	defer v.Close()
	names, err := host.Folders.Get(v, paths.Bait)
	if err != nil {
		return nil, err
	}
	bait, err := host.Files.Get(v, paths.BaitFile)
	if err == nil && (len(names) != 1 || bait.Text() != t.Secret) {
		found = append(found, paths.Bait)
	}
	for _, path := range files {
		file, unreadable := host.Files.Get(v, path)
		err = errors.Join(err, unreadable)
		if bytes.Contains(file.Data, []byte(t.Marker)) {
			found = append(found, path)
		}
	}
	return found, err
}

func (t *traps) close() {
	for _, step := range slices.Backward(t.undo) {
		step()
	}
}
