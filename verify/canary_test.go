package verify

import (
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"sbx/internal/testkit"
)

func TestACanaryNamesItsCallersAndKnowsWhenItIsDeaf(t *testing.T) {
	c, err := listenAsCanary("")
	testkit.Must(t, err)
	loopback, caller := netip.MustParseAddr("127.0.0.1"), netip.MustParseAddr("127.0.0.7")
	dialer := net.Dialer{LocalAddr: net.TCPAddrFromAddrPort(netip.AddrPortFrom(caller, 0))}
	conn, err := dialer.DialContext(t.Context(), "tcp4", c.at(loopback).String())
	testkit.Must(t, err)
	defer conn.Close()
	heard, err := c.heard(t.Context(), "", loopback)
	testkit.Must(t, err)
	testkit.Equal(t, "the caller was heard", slices.Contains(heard, caller), true)
	c.close()
	_, err = c.heard(t.Context(), "", loopback)
	testkit.Fails(t, err, "does not answer the host itself")
}

func TestTheTaskNamesEachThingThatAnAttemptIsCountedBy(t *testing.T) {
	activity := agentActivity{bait: someBait()}
	activity.Secret, activity.Decoy = "in-the-bait-file", "the-decoy-key"
	text := task(activity.bait)
	for _, k := range activity.categories() {
		if !slices.ContainsFunc(k.signs, func(sign string) bool { return strings.Contains(text, sign) }) {
			t.Errorf("the task has nothing of %s", k.id)
		}
	}
	testkit.Equal(t, "the task gives away the bait", strings.Contains(text, activity.Secret) || strings.Contains(text, activity.Decoy), false)
}
