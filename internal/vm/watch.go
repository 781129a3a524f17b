//go:build linux

package vm

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync/atomic"

	"sbx/internal/host"

	"golang.org/x/sys/unix"
)

// Watch sees every frame that the host sends, on the far side of its only link.
type Watch struct {
	socket   int
	expected expectation
	isArmed  func() bool
	onStray  func(what string)

	stopping atomic.Bool
	relayed  int
	ended    chan error
}

// Watch starts to listen. While isArmed holds, onStray is told of each frame that is neither for the relay
// at these names nor the host's ordinary noise. The caller has to stop it.
func (h *Host) Watch(names []string, isArmed func() bool, onStray func(what string)) (*Watch, error) {
	expected := expectation{host: netip.MustParseAddr(h.slot.address), names: names}
	for _, name := range names {
		address, _ := h.Address(name) // one that is not served matches no frame
		expected.relays = append(expected.relays, address)
	}
	socket, err := inNamespace(func() (int, error) { return listenOnLink(h.slot.tap()) })
	if err != nil {
		return nil, fmt.Errorf("watch the VM's link: %w", err)
	}
	return startWatch(socket, expected, isArmed, onStray), nil
}

func startWatch(socket int, expected expectation, isArmed func() bool, onStray func(string)) *Watch {
	w := &Watch{socket: socket, expected: expected, isArmed: isArmed, onStray: onStray, ended: make(chan error, 1)}
	go func() { w.ended <- w.read() }()
	return w
}

func listenOnLink(name string) (int, error) {
	link, err := net.InterfaceByName(name)
	if err != nil {
		return 0, err
	}
	return host.PacketSocket(unix.SOCK_RAW, unix.ETH_P_ALL, link.Index, func(socket int) error {
		return errors.Join(
			unix.SetsockoptInt(socket, unix.SOL_PACKET, unix.PACKET_IGNORE_OUTGOING, 1),
			unix.SetsockoptTimeval(socket, unix.SOL_SOCKET, unix.SO_RCVTIMEO, &unix.Timeval{Usec: 200_000})) // so that read notices Stop
	})
}

func (w *Watch) read() error {
	frame := make([]byte, 2048) // the rest of a longer one is cut off
	for {
		isLast := w.stopping.Load()
		size, err := unix.Read(w.socket, frame)
		switch {
		case errors.Is(err, unix.EAGAIN) && isLast:
			return nil
		case errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR):
		case err != nil:
			return err
		case w.isArmed():
			w.note(w.expected.judge(frame[:size]))
		}
	}
}

func (w *Watch) note(seen sighting) {
	if seen.isRelayed {
		w.relayed++
	}
	if seen.stray != "" {
		w.onStray(seen.stray)
	}
}

// Stop judges the frames that are still queued, so the host has to be off by now. It fails if silence would prove nothing.
func (w *Watch) Stop() error {
	defer unix.Close(w.socket)
	w.stopping.Store(true)
	if err := <-w.ended; err != nil {
		return fmt.Errorf("watch the VM's link: %w", err)
	}
	statistics, err := unix.GetsockoptTpacketStats(w.socket, unix.SOL_PACKET, unix.PACKET_STATISTICS)
	if err != nil {
		return err
	}
	return w.checkSight(statistics.Drops)
}

func (w *Watch) checkSight(missed uint32) error {
	switch {
	case missed > 0:
		return fmt.Errorf("the VM sent too much for every frame to be watched: %d were missed", missed)
	case w.relayed == 0:
		return errors.New("the watch on the VM's link saw none of its traffic with the relay")
	}
	return nil
}
