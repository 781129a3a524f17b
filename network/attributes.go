package network

import (
	"encoding/binary"
	"syscall"

	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
)

// attributes are the parts of a netlink message.
type attributes []syscall.NetlinkRouteAttr

// parseAttributes gives nothing for a malformed message, which then matches nothing.
func parseAttributes(data []byte) attributes {
	parsed, _ := nl.ParseRouteAttr(data)
	return parsed
}

func (a attributes) bytes(kind uint16) []byte {
	for _, attribute := range a {
		if attribute.Attr.Type&^(unix.NLA_F_NESTED|unix.NLA_F_NET_BYTEORDER) == kind {
			return attribute.Value
		}
	}
	return nil
}

func (a attributes) nested(kind uint16) attributes { return parseAttributes(a.bytes(kind)) }

func (a attributes) text(kind uint16) string { return unix.ByteSliceToString(a.bytes(kind)) }

// number reads one of netfilter's big-endian numbers, or gives -1 if there is none.
func (a attributes) number(kind uint16) int32 {
	if value := a.bytes(kind); len(value) == 4 {
		return int32(binary.BigEndian.Uint32(value))
	}
	return -1
}
