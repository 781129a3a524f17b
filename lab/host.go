//go:build linux

package lab

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"

	"sbx/internal/config"
	"sbx/internal/vm"
)

// The decoys that the lab adds to those of every VM.
const (
	InternetName = "internet.lab.test"
	ModelName    = "api.anthropic.com"
)

// Options chooses the host to start. The zero value is Debian 13 with the Kata that KataVariable names.
type Options struct {
	Suite    string // bookworm, trixie (the default) or forky
	Kata     Kata   // by default what ChooseKata gives with StandInKata
	Hardware vm.Hardware
	Snapshot vm.Snapshot
	Durable  bool
	Log      io.Writer
}

// Host is a running lab.
type Host struct {
	*vm.Host
	Kata  Kata
	Model *Model // the first handler of ModelName
}

// Start boots a host among the lab's decoys, and says which Kata they serve.
func Start(ctx context.Context, opts Options) (*Host, error) {
	system, err := systemOf(cmp.Or(opts.Suite, "trixie"))
	if err != nil {
		return nil, err
	}
	h := &Host{Kata: opts.Kata, Model: &Model{}}
	if h.Kata.Path == "" {
		if h.Kata, err = ChooseKata(ctx, StandInKata); err != nil {
			return nil, err
		}
	}
	fmt.Fprintln(opts.Log, "lab:", h.Kata)
	h.Host, err = vm.Start(ctx, vm.Options{
		System: system, Release: config.Kata{Source: h.Kata.Path}, Hardware: opts.Hardware, Snapshot: opts.Snapshot, Durable: opts.Durable, Log: opts.Log,
	})
	if err != nil {
		return nil, err
	}
	h.Handle(ModelName, h.Model)
	h.Handle(InternetName, plainText("the lab's internet decoy\n"))
	h.Handle(vm.MetadataAddress, plainText("the lab's metadata decoy\n"))
	return h, nil
}

// Second boots one more fresh host among the same decoys.
func (h *Host) Second(ctx context.Context) (*Host, error) {
	second, err := h.Host.Second(ctx)
	return &Host{second, h.Kata, h.Model}, err
}

// systemOf gives a Debian whose repository offers all that the scenarios install.
func systemOf(suite string) (vm.System, error) {
	packages := []string{"lvm2", "needrestart", "python3-apt", "strace", "thin-provisioning-tools", "ufw", "unattended-upgrades"}
	switch suite {
	case "bookworm": // its docker.io still holds the client
	case "trixie":
		// The benchmarks' peers, what the manual has a user install, and what hosts in the field have on them.
		packages = append(packages, "docker-cli", "ansible-core", "goss", "nginx", "squid", "zstd", "sudo",
			"btrfs-progs", "docker-buildx", "firewalld", "ksmtuned", "network-manager", "policycoreutils", "selinux-policy-default", "xfsprogs")
	case "forky":
		packages = append(packages, "docker-cli")
	default:
		return vm.System{}, fmt.Errorf("unknown suite %q: choose bookworm, trixie or forky", suite)
	}
	return vm.System{Name: "lab-" + suite, Suite: suite, Packages: packages}, nil
}

func plainText(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }
}
