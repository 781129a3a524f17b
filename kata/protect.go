package kata

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
)

const immutableFlag = 0x10 // FS_IMMUTABLE_FL

// immutableResource protects the two files that Kata mounts read-write into every jail, where the VMM is root.
func (r release) immutableResource() engine.Resource {
	return engine.Resource{ID: "kata.immutable", Stage: engine.Base, Plan: func(v *host.View) (*engine.Change, error) {
		m, differences, err := r.inspect(v)
		if err != nil {
			return nil, err
		}
		change := &engine.Change{Action: result.Update}
		if len(differences) > 0 {
			change.Differs("guest kernel and image, once installed", "", "immutable")
			return change, nil
		}
		writable, err := unprotected(v, r.dir(), m)
		for _, path := range writable {
			change.Differs(path, "writable", "immutable")
		}
		change.Apply = func(context.Context) error { return protect(writable) }
		return change.OrNil(), err
	}}
}

// unprotected lists the guest's files that have neither the immutable flag nor a read-only mount of their own.
func unprotected(v *host.View, dir string, m manifest) ([]string, error) {
	var writable []string
	for _, name := range m.guestFiles() {
		path := filepath.Join(dir, name)
		stat, err := host.Stats.Get(v, path)
		if err != nil {
			return nil, err
		}
		if stat.Immutable {
			continue
		}
		mount, err := host.Filesystems.Get(v, path)
		if err != nil {
			return nil, err
		}
		if !stat.MountRoot || !mount.ReadOnly {
			writable = append(writable, path)
		}
	}
	return writable, nil
}

// Boot protects the guest's files again after a reboot. That is needed on a filesystem with no immutable flag, where a mount protects them.
func Boot(ctx context.Context) error {
	v := host.NewView(ctx)
	defer v.Close()
	m, found, err := manifestFormat.Read(v, filepath.Join(paths.Kata, manifestFile))
	if err != nil || !found {
		return errors.Join(err, fmt.Errorf("no Kata release is at %s: run sbx apply", paths.Kata))
	}
	writable, err := unprotected(v, paths.Kata, m)
	if err != nil {
		return err
	}
	return protect(writable)
}

// protect sets the immutable flag of each file. On a filesystem that has no such flag, it mounts the file read-only over itself.
func protect(files []string) error {
	for _, path := range files {
		err := setImmutable(path, true)
		if flagsUnsupported(err) {
			err = mountReadOnly(path)
		}
		if err != nil {
			return fmt.Errorf("protect %s: %w", path, err)
		}
	}
	return nil
}

func mountReadOnly(path string) error {
	if err := unix.Mount(path, path, "", unix.MS_BIND, ""); err != nil {
		return err
	}
	return unix.Mount("", path, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, "")
}

// unprotect makes a file removable.
func unprotect(path string) error {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return err
	}
	for unix.Unmount(path, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW) == nil {
		continue // mounts may be stacked
	}
	if err := setImmutable(path, false); err != nil && !flagsUnsupported(err) {
		return fmt.Errorf("clear the immutable flag of %s: %w", path, err)
	}
	return nil
}

func flagsUnsupported(err error) bool {
	return errors.Is(err, unix.ENOTTY) || errors.Is(err, unix.EOPNOTSUPP)
}

func setImmutable(path string, on bool) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	flags, err := unix.IoctlGetUint32(int(f.Fd()), unix.FS_IOC_GETFLAGS)
	if err != nil {
		return err
	}
	flags &^= immutableFlag
	if on {
		flags |= immutableFlag
	}
	return unix.IoctlSetPointerInt(int(f.Fd()), unix.FS_IOC_SETFLAGS, int(flags))
}
