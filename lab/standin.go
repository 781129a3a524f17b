//go:build linux

package lab

import (
	"archive/tar"
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"sbx/internal/vm"

	"github.com/google/renameio/v2"
	"github.com/klauspost/compress/zstd"
)

// standInVersion is recent enough for sbx, and is no real release.
const standInVersion = "4.3.99"

//go:embed configuration-fc.toml
var standInProfile string

// StandInKata makes an archive shaped like a Kata release, whose shim is runc.
// It compiles that shim, so it needs Go and a working directory in sbx's source.
func StandInKata(ctx context.Context) (Kata, error) {
	shim, err := buildShim(ctx)
	if err != nil {
		return Kata{}, fmt.Errorf("build the stand-in's shim: %w", err)
	}
	var archive bytes.Buffer
	if err := writeArchive(&archive, standInMembers(shim)); err != nil {
		return Kata{}, err
	}
	if err := os.MkdirAll(vm.CacheDir, 0o755); err != nil {
		return Kata{}, err
	}
	const path = vm.CacheDir + "/kata-stand-in.tar.zst"
	if err := renameio.WriteFile(path, archive.Bytes(), 0o644); err != nil {
		return Kata{}, err
	}
	return OpenKata(path)
}

func buildShim(ctx context.Context) (string, error) {
	dir, err := os.MkdirTemp("", "sbx-lab-shim")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	binary := filepath.Join(dir, "shim")
	build := vm.Tool(ctx, "go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", binary, "sbx/lab/cmd/shim")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if err := vm.RunTool(build); err != nil {
		return "", err
	}
	content, err := os.ReadFile(binary)
	return string(content), err
}

type member struct {
	header  tar.Header
	content string
}

func folder(name string) member {
	return member{header: tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: 0o755}}
}

func regular(name string, mode int64, content string) member {
	return member{tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: mode, Size: int64(len(content))}, content}
}

func symlink(name, target string) member {
	return member{header: tar.Header{Typeflag: tar.TypeSymlink, Name: name, Mode: 0o777, Linkname: target}}
}

// standInMembers includes files for QEMU, as a release does, which sbx must leave out.
func standInMembers(shim string) []member {
	const (
		kata     = "./opt/kata/"
		bin      = kata + "bin/"
		guest    = kata + "share/kata-containers/"
		defaults = kata + "share/defaults/kata-containers/"
		inert    = "#!/bin/sh\necho \"$0 belongs to the lab's stand-in for Kata, and starts no VM\" >&2\nexit 1\n"
	)
	return []member{
		folder("./"),
		folder("./opt/"),
		folder(kata),
		folder(bin),
		regular(bin+"containerd-shim-kata-v2", 0o755, shim),
		regular(bin+"firecracker", 0o744, inert),
		regular(bin+"jailer", 0o744, inert),
		regular(bin+"kata-runtime", 0o755, inert),
		regular(bin+"qemu-system-x86_64", 0o755, inert),
		folder(kata + "libexec/"),
		regular(kata+"libexec/virtiofsd", 0o755, inert),
		folder(kata + "share/"),
		folder(kata + "share/defaults/"),
		folder(defaults),
		regular(defaults+"configuration-fc.toml", 0o644, standInProfile),
		regular(defaults+"configuration-qemu.toml", 0o644, "[hypervisor.qemu]\npath = \"/opt/kata/bin/qemu-system-x86_64\"\n"),
		symlink(defaults+"configuration.toml", "configuration-qemu.toml"),
		folder(guest),
		// One link comes before its target and one after: a release promises no order.
		symlink(guest+"kata-containers.img", "kata-ubuntu-resolute.image"),
		regular(guest+"kata-ubuntu-resolute.image", 0o644, "the stand-in's guest image\n"),
		regular(guest+"vmlinux-6.12.0-1", 0o644, "the stand-in's guest kernel\n"),
		symlink(guest+"vmlinux.container", "vmlinux-6.12.0-1"),
		regular(guest+"vmlinuz-6.12.0-1", 0o644, "the stand-in's compressed kernel, for QEMU\n"),
		symlink(guest+"vmlinuz.container", "vmlinuz-6.12.0-1"),
		regular(kata+"VERSION", 0o644, standInVersion+"\n"),
		regular(kata+"versions.yaml", 0o644, "assets:\n  hypervisor:\n    firecracker:\n      version: \"v1.17.0\"\n"),
	}
}

// writeArchive writes a .tar.zst whose bytes depend on the members alone.
func writeArchive(w io.Writer, members []member) error {
	encoder, err := zstd.NewWriter(w, zstd.WithEncoderConcurrency(1))
	if err != nil {
		return err
	}
	archive := tar.NewWriter(encoder)
	for _, m := range members {
		m.header.ModTime = time.Unix(0, 0)
		if err := archive.WriteHeader(&m.header); err != nil {
			return err
		}
		if _, err := io.WriteString(archive, m.content); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), encoder.Close())
}
