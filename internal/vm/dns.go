//go:build linux

package vm

import (
	"net"
	"strings"

	"golang.org/x/net/dns/dnsmessage"
)

// serveDNS answers queries until conn is closed.
func (d *Decoys) serveDNS(conn net.PacketConn) {
	packet := make([]byte, 4096)
	for {
		size, client, err := conn.ReadFrom(packet)
		if err != nil {
			return
		}
		var query dnsmessage.Message
		if query.Unpack(packet[:size]) != nil || len(query.Questions) != 1 {
			continue
		}
		if reply, err := d.answer(query.ID, query.Questions[0]).Pack(); err == nil {
			_, _ = conn.WriteTo(reply, client) // a client that misses it asks again
		}
	}
}

func (d *Decoys) answer(id uint16, question dnsmessage.Question) *dnsmessage.Message {
	name := strings.TrimSuffix(question.Name.String(), ".")
	reply := &dnsmessage.Message{
		Header:    dnsmessage.Header{ID: id, Response: true, Authoritative: true, RecursionAvailable: true},
		Questions: []dnsmessage.Question{question},
	}
	switch address, served := d.Address(name); {
	case !served:
		reply.RCode = dnsmessage.RCodeNameError
	case question.Type == dnsmessage.TypeA:
		reply.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET},
			Body:   &dnsmessage.AResource{A: address.As4()},
		}}
	}
	return reply
}
