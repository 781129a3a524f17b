package host

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestAProcessSeesItsOwnListenerUntilItCloses(t *testing.T) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	own := netip.MustParseAddrPort(listener.Addr().String())
	for _, want := range []bool{true, false} {
		found, err := Listeners.Get(NewView(t.Context()), os.Getpid())
		if err != nil || slices.Contains(found, own) != want {
			t.Errorf("got %v, %v; want %s listed: %t", found, err, own, want)
		}
		_ = listener.Close()
	}
	if found, err := Listeners.Get(NewView(t.Context()), 1<<30); err != nil || found != nil {
		t.Errorf("a process that has ended gave %v, %v", found, err)
	}
}

const tcp6Table = `heading
 0: 00000000000000000000000001000000:0947 00000000000000000000000000000000:0000 0A 0:0 0:0 0 0 0 7 1
 1: 00000000000000000000000000000000:0016 00000000000000000000000000000000:0000 0A 0:0 0:0 0 0 0 8 1
`

func TestOnlyHeldListenersArePicked(t *testing.T) {
	found, err := parseListeners(strings.NewReader(tcp6Table), map[string]bool{"socket:[7]": true})
	if err != nil || fmt.Sprint(found) != "[[::1]:2375]" {
		t.Errorf("got %v, %v", found, err)
	}
}

func FuzzParseListeners(f *testing.F) {
	f.Add(tcp6Table)
	f.Fuzz(func(t *testing.T, table string) {
		found, _ := parseListeners(strings.NewReader(table), map[string]bool{"socket:[7]": true})
		if slices.ContainsFunc(found, func(a netip.AddrPort) bool { return !a.IsValid() }) {
			t.Errorf("got %v", found)
		}
	})
}

func TestThisProcessIsFoundByItsName(t *testing.T) {
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		t.Fatal(err)
	}
	found, err := ProcessesNamed(StatusField(string(status), "Name"))
	if err != nil || !slices.ContainsFunc(found, func(p Process) bool { return p.PID == os.Getpid() && slices.Equal(p.Args, os.Args) }) {
		t.Errorf("got %v, %v", found, err)
	}
}

func TestAPropertyIsFlattenedToItsLeaves(t *testing.T) {
	// The bus gives a struct as a list of values of any type.
	got := leaves(reflect.ValueOf([][]any{{true, []string{"a", "b"}, uint64(4)}}))
	if !slices.Equal(got, []string{"true", "a", "b", "4"}) {
		t.Errorf("got %q", got)
	}
}
