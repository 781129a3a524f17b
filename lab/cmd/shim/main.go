//go:build linux

// Command shim is the containerd shim of the lab's stand-in for Kata.
//
// It is the host's containerd-shim-runc-v2 behind a relay. That shim cannot be
// used as it is: it rejects the options that Docker sends to a Kata runtime, and
// without options of its own it would ignore systemd's slices.
package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"regexp"
	"syscall"
)

const (
	runcShim  = "containerd-shim-runc-v2"
	relayVerb = "relay"
)

// socketAddress matches both answers to "start": containerd 1's bare address, and 2's JSON.
var socketAddress = regexp.MustCompile(`unix://(/[\w/.-]+)`)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "stand-in shim:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) == 2 && args[0] == relayVerb {
		return relay(os.NewFile(3, "listener"), args[1])
	}
	// It gets no stdin, which is where containerd puts Kata's options.
	shim := exec.Command(runcShim, args...)
	shim.Stderr = os.Stderr
	answer, err := shim.Output()
	if err != nil {
		return fmt.Errorf("%s: %w", runcShim, err)
	}
	if len(args) > 0 && args[len(args)-1] == "start" {
		match := socketAddress.FindSubmatch(answer)
		if match == nil {
			return fmt.Errorf("no socket in the answer of %s: %q", runcShim, answer)
		}
		if err := interpose(string(match[1])); err != nil {
			return err
		}
	}
	_, err = os.Stdout.Write(answer)
	return err
}

// interpose moves the shim's socket aside and starts a relay in its place, so
// that the address that the shim recorded in the bundle stays right.
func interpose(socket string) error {
	moved := socket + ".runc"
	if err := os.Rename(socket, moved); err != nil {
		return err
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket})
	if err != nil {
		return err
	}
	inherited, err := listener.File()
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	daemon := exec.Command(self, relayVerb, moved)
	daemon.ExtraFiles = []*os.File{inherited}
	daemon.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return daemon.Start()
}
