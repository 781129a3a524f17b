//go:build linux

package main

import "google.golang.org/protobuf/encoding/protowire"

// Field numbers in ttrpc's Request, containerd's CreateTaskRequest, protobuf's
// Any and runc's Options.
const (
	requestMethod        = 2
	requestPayload       = 3
	createOptions        = 10
	anyType              = 1
	anyValue             = 2
	optionsSystemdCgroup = 9
)

// withRuncOptions replaces the options of a Create request, and returns any other as it is.
// Appending is enough, since the last value of a protobuf field wins.
func withRuncOptions(request []byte) []byte {
	if string(field(request, requestMethod)) != "Create" {
		return request
	}
	systemdCgroup := protowire.AppendVarint(protowire.AppendTag(nil, optionsSystemdCgroup, protowire.VarintType), 1)
	options := appendField(appendField(nil, anyType, []byte("containerd.runc.v1.Options")), anyValue, systemdCgroup)
	return appendField(request, requestPayload, appendField(field(request, requestPayload), createOptions, options))
}

// field returns the last value of a length-delimited field, or nil.
func field(message []byte, wanted protowire.Number) (value []byte) {
	for {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return value
		}
		if number == wanted && kind == protowire.BytesType {
			value, _ = protowire.ConsumeBytes(message[protowire.SizeTag(number):])
		}
		message = message[size:]
	}
}

// appendField never writes into message's array, which may be part of a larger message.
func appendField(message []byte, number protowire.Number, value []byte) []byte {
	message = message[:len(message):len(message)]
	return protowire.AppendBytes(protowire.AppendTag(message, number, protowire.BytesType), value)
}
