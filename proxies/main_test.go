package proxies

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"
	"testing"

	"github.com/vishvananda/netlink"
)

// commandVariable turns the test binary into a daemon.
const commandVariable = "SBX_TEST_COMMAND"

func TestMain(m *testing.M) {
	flag.Parse()
	var err error
	switch name := os.Getenv(commandVariable); {
	case name != "":
		err = runDaemon(name)
	case isIsolated():
		// Where BBR is the default, its pacing would be what the benchmarks measure. Every namespace may pick Reno.
		unpaced := os.WriteFile("/proc/sys/net/ipv4/tcp_congestion_control", []byte("reno"), 0)
		if unpaced != nil {
			log.Print(unpaced)
		}
		err = netlink.LinkSetUp(must(netlink.LinkByName("lo")))
		if err == nil {
			m.Run()
		}
	case flag.Lookup("test.bench").Value.String() != "":
		// Benchmarks use up ports, and start peers that must not reach out.
		child := isolated(os.Args[1:]...)
		child.Stdout, child.Stderr = os.Stdout, os.Stderr
		err = child.Run()
	default:
		m.Run()
	}
	if err != nil {
		log.Fatal(err)
	}
}

func runDaemon(name string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	if err := os.Setenv("LISTEN_PID", strconv.Itoa(os.Getpid())); err != nil {
		return err
	}
	for _, d := range daemons {
		if name == d.command() && d.isProxy() {
			confine(d)
		}
	}
	if command := Commands[name]; command != nil {
		return command(ctx)
	}
	return serveForBenchmark(ctx, name)
}

type filer interface{ File() (*os.File, error) }

// childWith prepares the test binary to take over sockets, as from systemd.
func childWith(name string, listeners ...net.Listener) *exec.Cmd {
	child := exec.Command(os.Args[0])
	child.Env = []string{commandVariable + "=" + name, fmt.Sprint("LISTEN_FDS=", len(listeners))}
	child.Stderr = os.Stderr
	child.SysProcAttr = &syscall.SysProcAttr{}
	for _, listener := range listeners {
		child.ExtraFiles = append(child.ExtraFiles, must(listener.(filer).File()))
	}
	return child
}
