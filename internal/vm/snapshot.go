//go:build linux

package vm

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"time"

	"sbx/internal/host"
)

// Snapshot is a folder that holds the memory and the system disk of a VM. Any number of VMs can resume it, and none changes it.
type Snapshot string

// migrationSocket carries a VM's memory between QEMU and this process.
const migrationSocket = runDir + "/migration.sock"

func (s Snapshot) memory() string { return filepath.Join(string(s), "memory") }
func (s Snapshot) disk() string   { return filepath.Join(string(s), "system.qcow2") }

// flags has QEMU wait for the snapshot's memory, and not boot.
func (s Snapshot) flags() []string {
	if s == "" {
		return nil
	}
	return []string{"-incoming", "unix:" + migrationSocket}
}

// Save ends the VM, and keeps it in a new folder. The spare disk is not kept, and no microVM may be running.
func (h *Host) Save(ctx context.Context, to Snapshot) error {
	// A VM that resumes this may have its power cut.
	if _, err := h.output(ctx, "sync"); err != nil {
		return err
	}
	h.disconnect()
	if err := os.Mkdir(string(to), 0o700); err != nil {
		return err
	}
	if err := h.saveMemory(to.memory()); err != nil {
		return fmt.Errorf("save the VM's memory: %w", err)
	}
	<-h.machine.running.Done() // only then is the disk whole
	return host.WriteFile(to.disk(), h.disks.system, 0o600)
}

// saveMemory has QEMU migrate the VM into a file, and then quit.
func (h *Host) saveMemory(path string) error {
	if err := os.RemoveAll(migrationSocket); err != nil {
		return err
	}
	listener, err := net.Listen("unix", migrationSocket)
	if err != nil {
		return err
	}
	defer listener.Close()
	if err := listener.(*net.UnixListener).SetDeadline(time.Now().Add(time.Minute)); err != nil {
		return err
	}
	if _, err := fmt.Fprintf(h.machine.monitor, "migrate_set_parameter max-bandwidth 10G\nmigrate unix:%s\nquit\n", migrationSocket); err != nil {
		return err
	}
	stream, err := listener.Accept()
	if err != nil {
		return err
	}
	defer stream.Close()
	return host.WriteFile(path, stream, 0o600)
}

// resume feeds a waiting QEMU the snapshot's memory, and sets the VM's clock, which has stood still.
func (h *Host) resume(ctx context.Context, from Snapshot) error {
	memory, err := os.Open(from.memory())
	if err != nil {
		return err
	}
	defer memory.Close()
	var stream net.Conn
	err = retry(ctx, func() (err error) {
		stream, err = net.Dial("unix", migrationSocket)
		return err
	})
	if err != nil {
		return err
	}
	defer stream.Close()
	if _, err := io.Copy(stream, memory); err != nil {
		return fmt.Errorf("resume %s: %w", from, err)
	}
	if err := h.awaitBoot(ctx, "", h.accelerator.bootTimeout); err != nil {
		return err
	}
	_, err = h.output(ctx, fmt.Sprintf("date --set @%d", time.Now().Unix()))
	return err
}
