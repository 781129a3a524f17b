//go:build linux

package main

import (
	"encoding/binary"
	"io"
	"net"
	"os"
)

// A ttrpc frame starts with the length of its body, a stream id, a type and flags.
const (
	headerSize  = 10
	typeOffset  = 8
	typeRequest = 1
)

// relay carries containerd's connections to the shim at socket, until that shim exits.
func relay(inherited *os.File, socket string) error {
	defer os.Remove(socket)
	listener, err := net.FileListener(inherited)
	if err != nil {
		return err
	}
	lifeline, err := net.Dial("unix", socket)
	if err != nil {
		return err
	}
	go func() {
		for {
			containerd, err := listener.Accept()
			if err != nil {
				return
			}
			go carry(containerd, socket)
		}
	}()
	_, err = io.Copy(io.Discard, lifeline)
	return err
}

// carry reports a failure by closing the connection, which containerd logs.
func carry(containerd net.Conn, socket string) {
	defer containerd.Close()
	shim, err := net.Dial("unix", socket)
	if err != nil {
		return
	}
	go func() {
		defer shim.Close()
		_ = copyRequests(shim, containerd)
	}()
	_, _ = io.Copy(containerd, shim)
}

// copyRequests copies ttrpc frames, giving runc's options to each Create, until an error.
func copyRequests(shim io.Writer, containerd io.Reader) error {
	for {
		header := make([]byte, headerSize)
		if _, err := io.ReadFull(containerd, header); err != nil {
			return err
		}
		body := make([]byte, binary.BigEndian.Uint32(header))
		if _, err := io.ReadFull(containerd, body); err != nil {
			return err
		}
		if header[typeOffset] == typeRequest {
			body = withRuncOptions(body)
			binary.BigEndian.PutUint32(header, uint32(len(body)))
		}
		if _, err := shim.Write(append(header, body...)); err != nil {
			return err
		}
	}
}
