// Package lab runs a disposable Debian host under QEMU, inside a network
// namespace with no uplink. Whatever that host takes for the outside world
// (DNS, apt, the model API, cloud metadata, the internet) is a decoy that this
// package serves in the same namespace.
//
// It needs Linux on amd64, and root. One lab runs on a machine at a time.
package lab
