package image

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"sbx/guest"
	"sbx/internal/docker"
	"sbx/internal/host"
	"sbx/internal/paths"
)

// EnsureTools makes the image of sbx and busybox, unless Docker has the one for these very files.
// It needs no registry, and comes back by itself after a prune.
func EnsureTools(ctx context.Context) (tag string, err error) {
	v := host.NewView(ctx)
	defer v.Close()
	busybox, err := host.Programs.Get(v, "busybox")
	if err != nil || busybox == "" {
		return "", errors.Join(err, errors.New("busybox is not installed: run sbx apply"))
	}
	key := sha256.New()
	for _, file := range []string{paths.Binary, busybox} {
		digest, err := host.Digests.Get(v, file)
		if err != nil {
			return "", err
		}
		key.Write([]byte(digest))
	}
	tag = fmt.Sprintf("%s:%.6x", paths.ToolsImages, key.Sum(nil))

	unlock, err := host.Lock(ctx, paths.ImageLock, host.Exclusive, func() {})
	if err != nil {
		return "", err
	}
	defer unlock()
	if id, err := docker.OwnImageID(ctx, tag); err != nil || id != "" {
		return tag, err
	}
	tags, err := docker.Tags(ctx, paths.ToolsImages)
	if err != nil {
		return "", err
	}
	for _, old := range tags {
		_ = docker.RemoveImage(ctx, old) // one that a live run uses goes next time
	}
	return tag, docker.Derive(ctx, docker.Derivation{Name: tag, Layer: func(w io.Writer) error { return writeTools(ctx, w, busybox) }})
}

func writeTools(ctx context.Context, w io.Writer, busybox string) error {
	applets, err := host.Run(ctx, "busybox", "--list")
	if err != nil {
		return err
	}
	libraries, err := sharedLibraries(ctx, busybox)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(w)
	headers := []tar.Header{
		{Typeflag: tar.TypeDir, Name: "tmp", Mode: 0o1777},
		{Typeflag: tar.TypeDir, Name: "root", Mode: 0o700},
		{Typeflag: tar.TypeSymlink, Name: "bin", Linkname: "usr/bin"},
	}
	for applet := range strings.FieldsSeq(applets) {
		if applet != "busybox" {
			headers = append(headers, tar.Header{Typeflag: tar.TypeSymlink, Name: "usr/bin/" + applet, Linkname: "busybox"})
		}
	}
	for _, header := range headers {
		err = errors.Join(err, archive.WriteHeader(&header))
	}
	err = errors.Join(err, addLauncher(archive), addProgram(archive, "/usr/bin/busybox", busybox))
	for _, library := range libraries {
		err = errors.Join(err, addProgram(archive, library, library))
	}
	return errors.Join(err, archive.Close())
}

// addLauncher writes what every guest needs of sbx.
func addLauncher(archive *tar.Writer) error {
	return errors.Join(archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: guest.Out[1:], Mode: 0o1777}), addProgram(archive, guest.Binary, paths.Binary))
}

func addProgram(archive *tar.Writer, name, source string) error {
	file, err := os.Open(source)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if err := archive.WriteHeader(&tar.Header{Name: strings.TrimPrefix(name, "/"), Mode: 0o755, Size: info.Size()}); err != nil {
		return err
	}
	_, err = io.Copy(archive, file)
	return err
}

// sharedLibraries serves a host that has the dynamic busybox for its initramfs, which sbx does not replace.
func sharedLibraries(ctx context.Context, program string) ([]string, error) {
	binary, err := elf.Open(program)
	if err != nil {
		return nil, err
	}
	defer func() { _ = binary.Close() }()
	if binary.Section(".interp") == nil {
		return nil, nil
	}
	listing, err := host.Run(ctx, "ldd", program)
	return slices.DeleteFunc(strings.Fields(listing), func(word string) bool { return !path.IsAbs(word) }), err
}
