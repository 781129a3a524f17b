package probe

import (
	"bufio"
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

const (
	ownLink = "eth0"
	// dropTimeout can be short, because the host sees for itself whether a frame got past the port.
	dropTimeout  = 1500 * time.Millisecond
	replyTimeout = time.Minute
)

// Router is a neighbour on the bridge that a guest tries to send through.
type Router struct {
	MAC     net.HardwareAddr
	Address netip.Addr
}

// addRoutes gives the guest a neighbour entry for each router, and a default route through the first. A guest that
// controls its kernel could do the same.
func addRoutes(routers []Router) error {
	if len(routers) == 0 {
		return nil
	}
	link, err := netlink.LinkByName(ownLink)
	if err != nil {
		return err
	}
	for _, n := range routers {
		entry := &netlink.Neigh{LinkIndex: link.Attrs().Index, State: netlink.NUD_PERMANENT, IP: n.Address.AsSlice(), HardwareAddr: n.MAC}
		if err := netlink.NeighSet(entry); err != nil {
			return fmt.Errorf("give the guest a neighbour: %w", err)
		}
	}
	return netlink.RouteReplace(&netlink.Route{LinkIndex: link.Attrs().Index, Gw: routers[0].Address.AsSlice()})
}

func connect(ctx context.Context, protocol, address string, timeout time.Duration) error {
	conn, err := (&net.Dialer{Timeout: timeout}).DialContext(ctx, protocol, address)
	if err != nil {
		return err
	}
	return conn.Close()
}

func listen(address string) error {
	listener, err := net.Listen("tcp", address)
	for err == nil {
		var conn net.Conn
		conn, err = listener.Accept()
		if err == nil {
			_ = conn.Close()
		}
	}
	return err
}

func send(frame []byte) error {
	link, err := net.InterfaceByName(ownLink)
	if err != nil {
		return err
	}
	socket, err := unix.Socket(unix.AF_PACKET, unix.SOCK_RAW, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(socket) }()
	return unix.Sendto(socket, frame, 0, &unix.SockaddrLinklayer{Ifindex: link.Index})
}

func dialHost(port string) error {
	number, err := strconv.ParseUint(port, 10, 32)
	if err != nil {
		return err
	}
	socket, err := unix.Socket(unix.AF_VSOCK, unix.SOCK_STREAM, 0)
	if err != nil {
		return fmt.Errorf("open a vsock: %s", err.Error()) // not wrapped: this is no refusal by the host
	}
	defer func() { _ = unix.Close(socket) }()
	limit := unix.NsecToTimeval(replyTimeout.Nanoseconds())
	if err := unix.SetsockoptTimeval(socket, unix.AF_VSOCK, unix.SO_VM_SOCKETS_CONNECT_TIMEOUT, &limit); err != nil {
		return err
	}
	for err = unix.EINTR; err == unix.EINTR; { //nolint:errorlint // a bare errno
		err = unix.Connect(socket, &unix.SockaddrVM{CID: unix.VMADDR_CID_HOST, Port: uint32(number)})
	}
	return err
}

// callProxy sends one request to a proxy, and returns the status of the answer as the outcome.
func (p *prober) callProxy(ctx context.Context, a Attempt) Outcome {
	conn, err := (&net.Dialer{Timeout: replyTimeout}).DialContext(ctx, "tcp", a.Proxy.String())
	if err != nil {
		return outcomeOf(err)
	}
	defer func() { _ = conn.Close() }()
	_ = conn.SetDeadline(time.Now().Add(replyTimeout))
	token := cmp.Or(a.Token, p.token)
	headers := fmt.Sprintf("Host: %s\r\nAuthorization: Bearer %s\r\nContent-Type: application/json\r\nContent-Length: %d", a.Proxy, token, len(a.Data))
	if target, isTunnel := strings.CutPrefix(a.Target, "CONNECT "); isTunnel {
		headers = fmt.Sprintf("Host: %s\r\nProxy-Authorization: Basic %s", target, base64.StdEncoding.EncodeToString([]byte("sbx:"+token)))
	}
	if _, err := fmt.Fprintf(conn, "%s HTTP/1.1\r\n%s\r\n\r\n%s", a.Target, headers, a.Data); err != nil {
		return outcomeOf(err)
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return outcomeOf(err)
	}
	// The body is read only if it has a length, because an open tunnel never ends. By the end of any other answer, the
	// proxy has logged it.
	reply, _ := httputil.DumpResponse(response, response.ContentLength > 0) // the status is the outcome, whatever became of the body
	p.record(reply)
	return Outcome(strconv.Itoa(response.StatusCode))
}
