//go:build linux

package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

const (
	// runningBase links to the base of the running host, for Attach.
	runningBase base = runDir + "/base"
	imagePath        = runDir + "/disk.qcow2"
)

// machine is the QEMU process.
type machine struct {
	kill    context.CancelFunc
	running context.Context // ends, with the reason, once QEMU has exited
}

// Hardware is how a scenario's machine differs from the usual one.
type Hardware struct {
	Memory          string // as QEMU takes it; 6G if empty
	KernelArguments string
}

// SpareDisk is an empty disk on the lab's host, for a pool.
const SpareDisk = "/dev/disk/by-id/virtio-spare"

// disks are a host's two images. They may come to hold a secret, so they have no name, and go with this process however it ends.
type disks struct {
	base          base
	system, spare *os.File
	cache         string
}

// newDisks makes a fresh overlay of the base. Unless durable, flushes are ignored, which is faster.
func newDisks(ctx context.Context, b base, durable bool) (d disks, err error) {
	if d.base, d.cache = b, "unsafe"; durable {
		d.cache = "writeback"
	}
	if d.system, err = namelessImage(ctx, "-F", "raw", "-b", b.file("disk.raw"), imagePath); err == nil {
		d.spare, err = namelessImage(ctx, imagePath, "12G")
	}
	return d, err
}

func namelessImage(ctx context.Context, arguments ...string) (*os.File, error) {
	if err := runTool(tool(ctx, "qemu-img", append([]string{"create", "-f", "qcow2"}, arguments...)...)); err != nil {
		return nil, err
	}
	image, err := os.Open(imagePath)
	return image, errors.Join(err, os.Remove(imagePath))
}

func (d disks) discard() {
	_, _ = d.system.Close(), d.spare.Close() // either may be nil, and neither was written through
}

func powerOn(s seat, d disks, way accelerator, hardware Hardware) (*machine, error) {
	b, options := d.base, ",format=qcow2,if=none,discard=unmap,cache="+d.cache
	wanted, kill := context.WithCancel(context.Background())
	qemu := tool(wanted, "qemu-system-x86_64", "-machine", "q35", "-m", cmp.Or(hardware.Memory, "6G"),
		"-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny",
		"-display", "none", "-serial", "file:"+s.console(),
		"-kernel", b.file("vmlinuz"), "-initrd", b.file("initrd"), "-append", "root=/dev/vda rw console=ttyS0 quiet systemd.hostname="+s.name+" "+hardware.KernelArguments,
		"-drive", "id=system,file=/proc/self/fd/3"+options, "-device", "virtio-blk-pci,drive=system",
		"-drive", "id=spare,file=/proc/self/fd/4"+options, "-device", "virtio-blk-pci,drive=spare,serial=spare",
		"-netdev", "tap,id=uplink,ifname="+s.tap()+",script=no,downscript=no",
		"-device", "virtio-net-pci,netdev=uplink,romfile=,mac="+s.mac, "-device", "virtio-rng-pci",
	)
	qemu.Args, qemu.ExtraFiles = append(qemu.Args, way.flags...), []*os.File{d.system, d.spare}
	var complaints strings.Builder
	qemu.Stderr = &complaints
	if _, err := inNamespace(func() (*exec.Cmd, error) { return qemu, qemu.Start() }); err != nil {
		kill()
		return nil, err
	}

	// If memory runs out, this goes before any real run. Where that cannot be set, the lab still works.
	_ = os.WriteFile(fmt.Sprintf("/proc/%d/oom_score_adj", qemu.Process.Pid), []byte("1000"), 0)

	running, exited := context.WithCancelCause(context.Background())
	go func() {
		_ = qemu.Wait() // ProcessState tells the same, and covers a clean exit too
		exited(fmt.Errorf("QEMU ended (%s): %s", qemu.ProcessState, lastLines(complaints.String())))
	}()
	return &machine{kill, running}, nil
}

func (m *machine) powerOff() {
	m.kill()
	<-m.running.Done()
}

// whileRunning returns a context that also ends if QEMU does.
func (m *machine) whileRunning(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(m.running, func() { cancel(context.Cause(m.running)) })
	return ctx, func() { stop(); cancel(nil) }
}

func (s seat) consoleTail() string {
	console, err := os.ReadFile(s.console())
	if err != nil {
		return err.Error()
	}
	return lastLines(string(console))
}
