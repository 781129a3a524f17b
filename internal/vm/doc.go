// Package vm runs a disposable Debian host under QEMU, inside a network namespace with no uplink.
// Its DNS, its apt repository and its Kata release are decoys that this package serves in that namespace.
//
// It needs Linux on amd64, and root. One VM runs at a time, unless its process has called Isolate.
package vm
