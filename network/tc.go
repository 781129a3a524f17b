package network

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/bits"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// portFilters holds a port's two programs as the kernel stores them.
// A direction with no filter, or with any but one in sbx's form, is empty.
type portFilters struct{ FromGuest, ToGuest string }

const instructionSize = 8

// everyProtocol is ETH_P_ALL in network order, on the little-endian machines that Firecracker runs on.
var everyProtocol = bits.ReverseBytes16(unix.ETH_P_ALL)

func encodeProgram(program []bpf.Instruction) (string, error) {
	raw, err := bpf.Assemble(program)
	if err != nil {
		return "", err
	}
	encoded, err := binary.Append(nil, binary.NativeEndian, raw)
	return string(encoded), err
}

// attachFilters starts from a new qdisc, which takes any foreign filter with it. The port is down meanwhile.
func attachFilters(name string, filters portFilters) error {
	link, err := netlink.LinkByName(name)
	if err != nil {
		return err
	}
	index := link.Attrs().Index
	if err := errors.Join(netlink.LinkSetDown(link), disableIPv6(name)); err != nil {
		return err
	}
	attrs := netlink.QdiscAttrs{LinkIndex: index, Parent: netlink.HANDLE_CLSACT, Handle: netlink.MakeHandle(0xffff, 0)}
	// If there is an old one and it stays, the add below fails.
	_ = netlink.QdiscDel(&netlink.Ingress{QdiscAttrs: attrs})
	_ = netlink.QdiscDel(&netlink.Clsact{QdiscAttrs: attrs})
	if err := netlink.QdiscAdd(&netlink.Clsact{QdiscAttrs: attrs}); err != nil {
		return err
	}
	if err := errors.Join(addFilter(index, netlink.HANDLE_MIN_INGRESS, filters.FromGuest), addFilter(index, netlink.HANDLE_MIN_EGRESS, filters.ToGuest)); err != nil {
		return err
	}
	return netlink.LinkSetUp(link)
}

func addFilter(index int, direction uint32, program string) error {
	request := nl.NewNetlinkRequest(unix.RTM_NEWTFILTER, unix.NLM_F_CREATE|unix.NLM_F_EXCL|unix.NLM_F_ACK)
	request.AddData(&nl.TcMsg{Ifindex: int32(index), Parent: direction, Info: netlink.MakeHandle(1, everyProtocol)})
	request.AddData(nl.NewRtAttr(nl.TCA_KIND, nl.ZeroTerminated("bpf")))
	options := nl.NewRtAttr(nl.TCA_OPTIONS, nil)
	options.AddRtAttr(nl.TCA_BPF_OPS_LEN, nl.Uint16Attr(uint16(len(program)/instructionSize)))
	options.AddRtAttr(nl.TCA_BPF_OPS, []byte(program))
	options.AddRtAttr(nl.TCA_BPF_FLAGS, nl.Uint32Attr(nl.TCA_BPF_FLAG_ACT_DIRECT))
	request.AddData(options)
	_, err := request.Execute(unix.NETLINK_ROUTE, 0)
	return err
}

func readFilters(name string) (filters portFilters, err error) {
	link, err := netlink.LinkByName(name)
	if err != nil {
		return filters, err
	}
	if filters.FromGuest, err = readFilter(link.Attrs().Index, netlink.HANDLE_MIN_INGRESS); err == nil {
		filters.ToGuest, err = readFilter(link.Attrs().Index, netlink.HANDLE_MIN_EGRESS)
	}
	if err == nil {
		_, err = netlink.LinkByName(name) // a port that went meanwhile has no filters, and needs none
	}
	return filters, err
}

func readFilter(index int, direction uint32) (string, error) {
	request := nl.NewNetlinkRequest(unix.RTM_GETTFILTER, unix.NLM_F_DUMP)
	request.AddData(&nl.TcMsg{Ifindex: int32(index), Parent: direction})
	messages, err := request.Execute(unix.NETLINK_ROUTE, unix.RTM_NEWTFILTER)
	// The kernel lists a filter as two messages: its priority, then the filter itself.
	if err != nil || len(messages) != 2 {
		return "", err
	}
	header, filter := nl.DeserializeTcMsg(messages[1]), parseAttributes(messages[1][nl.SizeofTcMsg:])
	options := filter.nested(nl.TCA_OPTIONS)
	inForce := uint16(header.Info) == everyProtocol && filter.text(nl.TCA_KIND) == "bpf" &&
		bytes.Equal(filter.bytes(nl.TCA_CHAIN), nl.Uint32Attr(0)) &&
		bytes.Equal(options.bytes(nl.TCA_BPF_FLAGS), nl.Uint32Attr(nl.TCA_BPF_FLAG_ACT_DIRECT))
	if !inForce {
		return "", nil
	}
	return string(options.bytes(nl.TCA_BPF_OPS)), nil
}
