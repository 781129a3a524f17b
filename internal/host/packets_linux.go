package host

import (
	"errors"
	"math/bits"

	"golang.org/x/sys/unix"
)

// PacketSocket opens a packet socket of a kind, with a large buffer, on one link or with 0 on all.
// configure sets further options while the socket still receives nothing.
func PacketSocket(kind int, protocol uint16, link int, configure func(socket int) error) (int, error) {
	socket, err := unix.Socket(unix.AF_PACKET, kind|unix.SOCK_CLOEXEC, 0) // with protocol 0 it receives nothing until it is bound
	if err != nil {
		return 0, err
	}
	err = errors.Join(configure(socket), unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, 64<<20))
	if err == nil {
		err = unix.Bind(socket, &unix.SockaddrLinklayer{Ifindex: link, Protocol: bits.ReverseBytes16(protocol)})
	}
	if err != nil {
		return 0, errors.Join(err, unix.Close(socket))
	}
	return socket, nil
}
