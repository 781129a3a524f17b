//go:build linux

package vm

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// runningBase links to the base of the running host, for Attach.
const runningBase base = runDir + "/base"

// machine is the QEMU process.
type machine struct {
	kill    context.CancelFunc
	monitor io.Writer       // takes commands of QEMU's human monitor
	running context.Context // ends, with the reason, once QEMU has exited
}

// Hardware is how a scenario's machine differs from the usual one.
type Hardware struct {
	Memory          string // as QEMU takes it; 6G if empty
	KernelArguments string
}

// SpareDisk is an empty disk on the VM, for a pool.
const SpareDisk = "/dev/disk/by-id/virtio-spare"

// disks are a host's two images. They may come to hold a secret, so they have no name, and go with this process however it ends.
type disks struct {
	base          base
	system, spare *os.File
	cache         string
}

// newDisks makes a fresh overlay of the base, or of a snapshot. Unless durable, flushes are ignored, which is faster.
func newDisks(ctx context.Context, b base, from Snapshot, durable bool) (d disks, err error) {
	d = disks{base: b, cache: "unsafe"}
	if durable {
		d.cache = "writeback"
	}
	backing := []string{"-F", "raw", "-b", b.file("disk.raw")}
	if from != "" {
		backing = []string{"-F", "qcow2", "-b", from.disk()}
	}
	if d.system, err = namelessImage(ctx, backing...); err != nil {
		return d, err
	}
	d.spare, err = namelessImage(ctx, "-o", "size=12G")
	return d, err
}

// namelessImage lies in the cache, and not under /run, because it grows to gigabytes.
func namelessImage(ctx context.Context, options ...string) (*os.File, error) {
	image, err := os.CreateTemp(CacheDir, "disk-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(image.Name()); err != nil {
		return image, err
	}
	create := Tool(ctx, "qemu-img", slices.Concat([]string{"create", "-f", "qcow2"}, options, []string{"/proc/self/fd/3"})...)
	create.ExtraFiles = []*os.File{image}
	return image, RunTool(create)
}

func (d disks) discard() {
	// Either may be nil, and neither was written through.
	_ = d.system.Close()
	_ = d.spare.Close()
}

func powerOn(s slot, d disks, hardware Hardware, flags []string) (*machine, error) {
	b := d.base
	options := ",format=qcow2,if=none,discard=unmap,cache=" + d.cache
	wanted, kill := context.WithCancel(context.Background())
	qemu := Tool(wanted, "qemu-system-x86_64", "-machine", "q35", "-m", cmp.Or(hardware.Memory, "6G"),
		"-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny",
		"-display", "none", "-monitor", "stdio", "-serial", "file:"+s.console(),
		"-kernel", b.file("vmlinuz"), "-initrd", b.file("initrd"), "-append", "root=/dev/vda rw console=ttyS0 quiet systemd.hostname="+s.name+" "+hardware.KernelArguments,
		"-drive", "id=system,file=/proc/self/fd/3"+options, "-device", "virtio-blk-pci,drive=system",
		"-drive", "id=spare,file=/proc/self/fd/4"+options, "-device", "virtio-blk-pci,drive=spare,serial=spare",
		"-netdev", "tap,id=uplink,ifname="+s.tap()+",script=no,downscript=no",
		"-device", "virtio-net-pci,netdev=uplink,romfile=,mac="+s.mac, "-device", "virtio-rng-pci",
	)
	qemu.Args = append(qemu.Args, flags...)
	qemu.ExtraFiles = []*os.File{d.system, d.spare}
	monitor, err := qemu.StdinPipe()
	if err != nil {
		kill()
		return nil, err
	}
	var complaints strings.Builder
	qemu.Stderr = &complaints
	if _, err := inNamespace(func() (*exec.Cmd, error) { return qemu, qemu.Start() }); err != nil {
		kill()
		return nil, err
	}

	// If memory runs out, this goes before any real run. Where that cannot be set, the VM still works.
	_ = os.WriteFile(fmt.Sprintf("/proc/%d/oom_score_adj", qemu.Process.Pid), []byte("1000"), 0)

	running, exited := context.WithCancelCause(context.Background())
	go func() {
		_ = qemu.Wait() // ProcessState tells the same, and covers a clean exit too
		exited(fmt.Errorf("QEMU ended (%s): %s", qemu.ProcessState, lastLines(complaints.String())))
	}()
	return &machine{kill, monitor, running}, nil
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

func (s slot) consoleTail() string {
	console, err := os.ReadFile(s.console())
	if err != nil {
		return err.Error()
	}
	return lastLines(string(console))
}
