//go:build linux

package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"testing"
)

func request(method string, payload []byte) []byte {
	body := appendField(appendField(nil, requestMethod, []byte(method)), requestPayload, payload)
	header := append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), 0, 0, 0, 1, typeRequest, 0)
	return append(header, body...)
}

func TestOnlyCreateIsRewritten(t *testing.T) {
	const createID = 1
	kataOptions := appendField(nil, anyType, []byte("runtimeoptions.v1.Options"))
	payload := appendField(appendField(nil, createID, []byte("container")), createOptions, kataOptions)
	start := request("Start", payload)

	var shim bytes.Buffer
	sent := bytes.NewReader(slices.Concat(request("Create", payload), start))
	if err := copyRequests(&shim, sent); !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}

	size := binary.BigEndian.Uint32(shim.Next(headerSize))
	created := field(shim.Next(int(size)), requestPayload)
	if got := field(field(created, createOptions), anyType); string(got) != "containerd.runc.v1.Options" {
		t.Errorf("Create has options of type %q", got)
	}
	if got := field(created, createID); string(got) != "container" {
		t.Errorf("Create has id %q", got)
	}
	if !bytes.Equal(shim.Bytes(), start) {
		t.Errorf("Start became %q", shim.Bytes())
	}
}
