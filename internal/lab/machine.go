//go:build linux

package lab

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

const (
	// runningBase links to the base of the running host, for Attach.
	runningBase base = runDir + "/base"
	overlayPath      = runDir + "/disk.qcow2"
	consolePath      = runDir + "/console.log"
)

// machine is the QEMU process.
type machine struct {
	kill    context.CancelFunc
	running context.Context // ends, with the reason, once QEMU has exited
}

// powerOn boots a fresh overlay of the base.
func powerOn(ctx context.Context, b base, way accelerator) (*machine, error) {
	if err := os.MkdirAll(runDir, 0o700); err != nil {
		return nil, err
	}
	if err := os.Symlink(string(b), string(runningBase)); err != nil {
		return nil, err
	}
	if err := runTool(tool(ctx, "qemu-img", "create", "-f", "qcow2", "-F", "raw", "-b", b.file("disk.raw"), overlayPath)); err != nil {
		return nil, err
	}

	wanted, kill := context.WithCancel(context.Background())
	qemu := tool(wanted, "qemu-system-x86_64", "-machine", "q35", "-m", "6G",
		"-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny",
		"-display", "none", "-serial", "file:"+consolePath,
		"-kernel", b.file("vmlinuz"), "-initrd", b.file("initrd"), "-append", "root=/dev/vda rw console=ttyS0 quiet",
		"-drive", "file="+overlayPath+",if=virtio,cache=unsafe,discard=unmap",
		"-netdev", "tap,id=uplink,ifname="+tapName+",script=no,downscript=no",
		"-device", "virtio-net-pci,netdev=uplink,romfile=", "-device", "virtio-rng-pci",
	)
	qemu.Args = append(qemu.Args, way.flags...)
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

func (m *machine) powerOff() error {
	m.kill()
	<-m.running.Done()
	return nil
}

// whileRunning returns a context that also ends if QEMU does.
func (m *machine) whileRunning(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(m.running, func() { cancel(context.Cause(m.running)) })
	return ctx, func() { stop(); cancel(nil) }
}

func consoleTail() string {
	console, err := os.ReadFile(consolePath)
	if err != nil {
		return err.Error()
	}
	return lastLines(string(console))
}
