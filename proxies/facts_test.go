package proxies

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/internal/testkit"
)

func TestOnlyAListenerCountsAsListening(t *testing.T) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	address := listener.Addr().(*net.TCPAddr).AddrPort()
	if !must(isListenedOn(address)) {
		t.Error("the listener was not seen")
	}
	testkit.Must(t, listener.Close())
	if must(isListenedOn(address)) {
		t.Error("a closed listener was seen")
	}
	if _, err := isListenedOn(netip.AddrPortFrom(netip.IPv6Loopback(), address.Port())); err == nil {
		t.Error("an IPv6 address was accepted")
	}
}

func TestAFileIsTheSameOnlyAsItself(t *testing.T) {
	t.Chdir(t.TempDir())
	testkit.Must(t, os.WriteFile("file", nil, 0o600))
	testkit.Must(t, os.WriteFile("copy", nil, 0o600))
	testkit.Must(t, os.Symlink("file", "link"))
	v := host.NewView(t.Context())
	defer v.Close()
	for pair, want := range map[[2]string]bool{{"file", "link"}: true, {"file", "copy"}: false, {"file", "gone"}: false, {"gone", "gone"}: false} {
		if got := must(isSameFile(v, pair[0], pair[1])); got != want {
			t.Errorf("%v: got %t", pair, got)
		}
	}
	if _, err := isSameFile(v, filepath.Join("file", "below"), "file"); err == nil {
		t.Error("a path that cannot be examined gave no error")
	}
}

func TestAFactThatCannotBeReadIsNeverAPass(t *testing.T) {
	cfg, unreadable := hostConfig(), errors.New("unreadable")
	for name, c := range map[string]struct {
		spoil   func(*host.View)
		control string
	}{
		"socket":     {func(v *host.View) { host.Stats.Seed(v, egressDaemon.localSocket(), host.Stat{}, unreadable) }, "proxies.egress"},
		"gate":       {func(v *host.View) { gateListeners.Seed(v, egressDaemon.address(cfg), true, unreadable) }, "proxies.egress"},
		"process":    {func(v *host.View) { host.MainPIDs.Seed(v, keeperDaemon.service(), 0, unreadable) }, "proxies.keeper"},
		"binary":     {func(v *host.View) { fileIDs.Seed(v, paths.Binary, fileID{}, unreadable) }, "proxies.keeper"},
		"properties": {func(v *host.View) { host.UnitProperties.Seed(v, egressDaemon.service(), nil, unreadable) }, "proxies.sandbox"},
		"status":     {func(v *host.View) { host.Files.Seed(v, statusPath, host.File{}, unreadable) }, "proxies.sandbox"},
		"policy":     {func(v *host.View) { host.Files.Seed(v, paths.ProxyPolicy, host.File{}, unreadable) }, "proxies.policy"},
		"record":     {func(v *host.View) { host.Files.Seed(v, paths.AppliedPolicy, host.File{}, unreadable) }, "proxies.policy"},
		"proxy":      {func(v *host.View) { host.Units.Seed(v, egressDaemon.service(), host.Unit{}, unreadable) }, "proxies.policy"},
		"secrets":    {func(v *host.View) { host.Folders.Seed(v, paths.Secrets, nil, unreadable) }, "proxies.files"},
		"secret":     {func(v *host.View) { host.Stats.Seed(v, secretFile, host.Stat{}, unreadable) }, "proxies.files"},
	} {
		v := convergedView(cfg)
		c.spoil(v)
		var got result.Finding
		for _, control := range Domain(cfg).Controls {
			if control.ID == c.control {
				got = control.Judge(v).Finding
			}
		}
		if got.Status != result.Untested || !strings.Contains(got.Found, "unreadable") {
			t.Errorf("%s: %s gave %+v", name, c.control, got)
		}
	}
}
