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

// attachFilters replaces the port's qdisc, which removes any foreign filter, and attaches the filters to the new one.
// The port is down meanwhile, and stays down if a step fails.
func attachFilters(name string, filters portFilters) error {
	link, err := netlink.LinkByName(name)
	if err != nil {
		return err
	}
	index := link.Attrs().Index
	downErr := netlink.LinkSetDown(link)
	if err := errors.Join(downErr, disableIPv6(name)); err != nil {
		return err
	}
	attrs := netlink.QdiscAttrs{LinkIndex: index, Parent: netlink.HANDLE_CLSACT, Handle: netlink.MakeHandle(0xffff, 0)}
	// These fail if there is no old qdisc. If there is one and it stays, adding the new one fails.
	_ = netlink.QdiscDel(&netlink.Ingress{QdiscAttrs: attrs})
	_ = netlink.QdiscDel(&netlink.Clsact{QdiscAttrs: attrs})
	if err := netlink.QdiscAdd(&netlink.Clsact{QdiscAttrs: attrs}); err != nil {
		return err
	}
	ingressErr := addFilter(index, netlink.HANDLE_MIN_INGRESS, filters.FromGuest)
	egressErr := addFilter(index, netlink.HANDLE_MIN_EGRESS, filters.ToGuest)
	if err := errors.Join(ingressErr, egressErr); err != nil {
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
	filters.FromGuest, err = readFilter(link.Attrs().Index, netlink.HANDLE_MIN_INGRESS)
	if err != nil {
		return filters, err
	}
	filters.ToGuest, err = readFilter(link.Attrs().Index, netlink.HANDLE_MIN_EGRESS)
	if err != nil {
		return filters, err
	}
	// Look the port up again. One that was removed meanwhile must be reported as absent, and not as unfiltered.
	_, err = netlink.LinkByName(name)
	return filters, err
}

func readFilter(index int, direction uint32) (string, error) {
	request := nl.NewNetlinkRequest(unix.RTM_GETTFILTER, unix.NLM_F_DUMP)
	request.AddData(&nl.TcMsg{Ifindex: int32(index), Parent: direction})
	messages, err := request.Execute(unix.NETLINK_ROUTE, unix.RTM_NEWTFILTER)
	if err != nil {
		return "", err
	}
	return programInForce(messages), nil
}

// programInForce returns the program in a dump of one direction's filters. It returns "" unless there is
// exactly one filter, and that is a BPF program in the default chain whose verdict applies to every frame.
func programInForce(messages [][]byte) string {
	// The kernel lists a filter as two messages: its priority, then the filter itself.
	if len(messages) != 2 {
		return ""
	}
	header, filter := nl.DeserializeTcMsg(messages[1]), parseAttributes(messages[1][nl.SizeofTcMsg:])
	options := filter.nested(nl.TCA_OPTIONS)
	inForce := uint16(header.Info) == everyProtocol && filter.text(nl.TCA_KIND) == "bpf" &&
		bytes.Equal(filter.bytes(nl.TCA_CHAIN), nl.Uint32Attr(0)) &&
		bytes.Equal(options.bytes(nl.TCA_BPF_FLAGS), nl.Uint32Attr(nl.TCA_BPF_FLAG_ACT_DIRECT))
	if !inForce {
		return ""
	}
	return string(options.bytes(nl.TCA_BPF_OPS))
}
