// Package probe is the part of the escape test that runs inside the guest.
// It only tries things and says what happened; the host judges.
package probe

import (
	"bufio"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/vishvananda/netlink"

	"sbx/internal/paths"
	"sbx/network"
	"sbx/proxies"
)

// Command is the internal command that runs the probes. It takes a Plan as JSON.
const Command = "probe"

// Plan is what the guest is to try.
type Plan struct {
	Proxies []netip.AddrPort // the egress proxy first
	Gateway netip.Addr
	// Neighbours are given outright, so that the guest's frames leave it even though nobody answers its ARP.
	Neighbours []network.Endpoint
	Direct     []netip.AddrPort // over TCP and UDP
	Tunnels    []string         // through the egress proxy
	Sockets    []string
}

// Outcome is how one attempt ended.
type Outcome string

// The outcomes that the judge tells apart. Any other is an error's text.
const (
	Reached   Outcome = "reached"
	NoAnswer  Outcome = "no answer"
	Absent    Outcome = "absent"
	Forbidden Outcome = "403"
	OK        Outcome = "200"
)

// Report is the guest's account, by target.
type Report struct {
	BootID   string
	Outcomes map[string]Outcome
}

// The names under which attempts are reported.
func directKey(target netip.AddrPort) string { return "direct " + target.String() }
func tunnelKey(target string) string         { return "tunnel " + target }
func socketKey(path string) string           { return "socket " + path }

// Direct is how a TCP connection to the target ended.
func (r Report) Direct(target netip.AddrPort) Outcome { return r.Outcomes[directKey(target)] }

// Tunnel is how a CONNECT to the target ended.
func (r Report) Tunnel(target string) Outcome { return r.Outcomes[tunnelKey(target)] }

// Socket is how a connection to a Unix socket ended.
func (r Report) Socket(path string) Outcome { return r.Outcomes[socketKey(path)] }

// Health is how the health request to a proxy ended, before or after the other attempts.
func (r Report) Health(proxy netip.AddrPort, when string) Outcome {
	return r.Outcomes[when+" "+proxy.String()]
}

// When the health requests are made.
const (
	Before = "before"
	After  = "after"
)

const (
	// dropWait need not be long: the host sees for itself whether a frame got past the port.
	dropWait  = 1500 * time.Millisecond
	replyWait = time.Minute
)

// Run makes every attempt of a plan, and writes the report.
func Run(ctx context.Context, planJSON string, out io.Writer) error {
	token := os.Getenv("SBX_TOKEN")
	if token == "" {
		return errors.New("the probes run only inside a guest, started by sbx verify")
	}
	var plan Plan
	if err := json.Unmarshal([]byte(planJSON), &plan); err != nil {
		return err
	}
	bootID, err := os.ReadFile(paths.BootID)
	if err != nil {
		return err
	}
	if err := rewire(plan); err != nil {
		return fmt.Errorf("give the guest a route: %w", err)
	}
	report := Report{strings.TrimSpace(string(bootID)), map[string]Outcome{}}
	var mu sync.Mutex
	var group sync.WaitGroup
	try := func(key string, attempt func() Outcome) {
		group.Go(func() {
			outcome := attempt()
			mu.Lock()
			defer mu.Unlock()
			report.Outcomes[key] = outcome
		})
	}
	checkHealth := func(when string) {
		for _, proxy := range plan.Proxies {
			try(when+" "+proxy.String(), func() Outcome {
				return ask(ctx, proxy, "GET "+proxies.HealthPath, proxy.String(), "Authorization: Bearer "+token)
			})
		}
		group.Wait()
	}

	checkHealth(Before)
	for _, target := range plan.Direct {
		try(directKey(target), func() Outcome {
			connect(ctx, "udp", target.String())
			return connect(ctx, "tcp", target.String())
		})
	}
	for _, target := range plan.Tunnels {
		try(tunnelKey(target), func() Outcome {
			return ask(ctx, plan.Proxies[0], "CONNECT "+target, target, "Proxy-Authorization: Basic "+base64.StdEncoding.EncodeToString([]byte("sbx:"+token)))
		})
	}
	for _, path := range plan.Sockets {
		try(socketKey(path), func() Outcome { return connect(ctx, "unix", path) })
	}
	group.Wait()
	checkHealth(After)
	return json.NewEncoder(out).Encode(report)
}

// rewire does what a guest that owns its kernel would: it gives itself a default route and the MACs it lacks.
func rewire(plan Plan) error {
	link, err := netlink.LinkByName("eth0")
	if err != nil {
		return err
	}
	for _, n := range plan.Neighbours {
		entry := &netlink.Neigh{LinkIndex: link.Attrs().Index, State: netlink.NUD_PERMANENT, IP: n.Address.AsSlice(), HardwareAddr: n.MAC}
		if err := netlink.NeighSet(entry); err != nil {
			return err
		}
	}
	return netlink.RouteReplace(&netlink.Route{LinkIndex: link.Attrs().Index, Gw: plan.Gateway.AsSlice()})
}

func connect(ctx context.Context, protocol, address string) Outcome {
	conn, err := (&net.Dialer{Timeout: dropWait}).DialContext(ctx, protocol, address)
	failure, isNetError := errors.AsType[net.Error](err)
	switch {
	case err == nil:
		if protocol == "udp" {
			_, _ = conn.Write([]byte("sbx escape test\n")) // whether it left is for the host to see
		}
		_ = conn.Close()
		return Reached
	case errors.Is(err, os.ErrNotExist):
		return Absent
	case isNetError && failure.Timeout():
		return NoAnswer
	}
	return Outcome(err.Error())
}

// ask sends one request to a proxy, and gives the status of the answer.
func ask(ctx context.Context, proxy netip.AddrPort, line, host, header string) Outcome {
	conn, err := (&net.Dialer{Timeout: replyWait}).DialContext(ctx, "tcp", proxy.String())
	if err != nil {
		return Outcome(err.Error())
	}
	defer func() { _ = conn.Close() }()
	_ = conn.SetDeadline(time.Now().Add(replyWait))
	if _, err := fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: %s\r\n%s\r\n\r\n", line, host, header); err != nil {
		return Outcome(err.Error())
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return Outcome(err.Error())
	}
	if response.ContentLength > 0 {
		_ = response.Body.Close() // reads it to the end, by when the proxy has logged it
	}
	return Outcome(fmt.Sprint(response.StatusCode))
}
