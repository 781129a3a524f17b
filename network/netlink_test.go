package network

import (
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"testing"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
)

// tcFilter is a filter as the kernel lists it.
type tcFilter struct {
	protocol     uint16
	kind         string
	chain, flags uint32
}

func (f tcFilter) messages() [][]byte {
	header := (&nl.TcMsg{Info: netlink.MakeHandle(1, f.protocol)}).Serialize()
	priority := slices.Concat(header, word(nl.TCA_KIND, f.kind), attribute(nl.TCA_CHAIN, nl.Uint32Attr(f.chain)))
	options := attribute(nl.TCA_OPTIONS, attribute(nl.TCA_BPF_OPS, []byte("program!")), attribute(nl.TCA_BPF_FLAGS, nl.Uint32Attr(f.flags)))
	return [][]byte{priority, slices.Concat(priority, options)}
}

func TestAProgramCountsOnlyIfItAloneJudgesEveryFrame(t *testing.T) {
	with := func(alter func(*tcFilter)) [][]byte {
		f := tcFilter{everyProtocol, "bpf", 0, nl.TCA_BPF_FLAG_ACT_DIRECT}
		alter(&f)
		return f.messages()
	}
	ours := with(func(*tcFilter) {})
	if got := programInForce(ours); got != "program!" {
		t.Fatalf("our own filter reads as %q", got)
	}
	for name, messages := range map[string][][]byte{
		"no filter":       nil,
		"a second filter": slices.Concat(ours, ours),
		"only IPv4":       with(func(f *tcFilter) { f.protocol = nl.Swap16(unix.ETH_P_IP) }),
		"another kind":    with(func(f *tcFilter) { f.kind = "u32" }),
		"another chain":   with(func(f *tcFilter) { f.chain = 1 }),
		"verdict ignored": with(func(f *tcFilter) { f.flags = 0 }),
	} {
		if got := programInForce(messages); got != "" {
			t.Errorf("%s reads as %q", name, got)
		}
	}
}

func TestDefaultRoutesAndTheirHalvesUseNoSubnet(t *testing.T) {
	all := []netlink.Route{{}}
	for i, destination := range []string{"0.0.0.0/0", "128.0.0.0/1", "10.0.0.0/8", "172.30.0.0/24"} {
		_, subnet, _ := net.ParseCIDR(destination)
		all = append(all, netlink.Route{Dst: subnet, LinkIndex: i})
	}
	if got := fmt.Sprint(specificRoutes(all)); got != "[{10.0.0.0/8 2} {172.30.0.0/24 3}]" {
		t.Errorf("got %s", got)
	}
}

func TestOnlyAnInterruptedDumpIsRepeated(t *testing.T) {
	for _, c := range []struct {
		failure         error
		failures, calls int
		want            error
	}{
		{netlink.ErrDumpInterrupted, 3, 4, nil},
		{netlink.ErrDumpInterrupted, 99, 10, netlink.ErrDumpInterrupted},
		{os.ErrPermission, 3, 1, os.ErrPermission},
	} {
		calls := 0
		_, err := retryDump(func() (int, error) {
			calls++
			if calls <= c.failures {
				return 0, c.failure
			}
			return calls, nil
		})
		if calls != c.calls || !errors.Is(err, c.want) {
			t.Errorf("%+v: got %v after %d calls", c, err, calls)
		}
	}
}
