package host

import (
	"bufio"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"io"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
)

// Listeners gives the TCP addresses on which a process listens, in its own network namespace. One that has ended has none.
var Listeners = NewKeyed(func(_ *View, pid int) ([]netip.AddrPort, error) {
	descriptors, err := os.ReadDir(ProcessPath(pid, "fd"))
	if err != nil && !Ended(err) {
		return nil, err
	}
	held := map[string]bool{}
	for _, descriptor := range descriptors {
		target, err := os.Readlink(ProcessPath(pid, "fd/"+descriptor.Name()))
		if err != nil && !Ended(err) {
			return nil, err
		}
		held[target] = true
	}
	var addresses []netip.AddrPort
	for _, name := range []string{"net/tcp", "net/tcp6"} {
		table, err := os.Open(ProcessPath(pid, name))
		if Ended(err) { // or the kernel has no IPv6
			continue
		} else if err != nil {
			return nil, err
		}
		found, err := parseListeners(table, held)
		if _ = table.Close(); err != nil {
			return nil, fmt.Errorf("%s: %w", table.Name(), err)
		}
		addresses = append(addresses, found...)
	}
	return addresses, nil
})

// parseListeners picks the listeners whose socket is held from a table like /proc/net/tcp.
func parseListeners(table io.Reader, held map[string]bool) ([]netip.AddrPort, error) {
	const localColumn, stateColumn, inodeColumn, listening = 1, 3, 9, "0A"
	var addresses []netip.AddrPort
	rows := bufio.NewScanner(table)
	for rows.Scan(); rows.Scan(); { // the first row is the heading
		row := strings.Fields(rows.Text())
		if len(row) <= inodeColumn {
			return nil, fmt.Errorf("the row %q is too short", rows.Text())
		}
		if row[stateColumn] != listening {
			break // listeners come first, and a busy host has very many other rows
		}
		if held["socket:["+row[inodeColumn]+"]"] {
			address, err := parseKernelAddress(row[localColumn])
			if err != nil {
				return nil, err
			}
			addresses = append(addresses, address)
		}
	}
	return addresses, rows.Err()
}

// parseKernelAddress reads hex digits in which each four bytes of the address are in the machine's own order.
func parseKernelAddress(text string) (netip.AddrPort, error) {
	digits, portDigits, _ := strings.Cut(text, ":")
	raw, badAddress := hex.DecodeString(digits)
	port, badPort := strconv.ParseUint(portDigits, 16, 16)
	if badAddress != nil || badPort != nil || len(raw) != 4 && len(raw) != 16 {
		return netip.AddrPort{}, fmt.Errorf("%q is no address", text)
	}
	for word := range slices.Chunk(raw, 4) {
		binary.NativeEndian.PutUint32(word, binary.BigEndian.Uint32(word))
	}
	address, _ := netip.AddrFromSlice(raw)
	return netip.AddrPortFrom(address.Unmap(), uint16(port)), nil
}
