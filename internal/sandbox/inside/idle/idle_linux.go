// Package idle is the first process of a guest, which does nothing.
//
// It takes over before the other packages start, since they would have the guest read most of sbx from a cold disk
// while its workload waits. Go starts packages in the order of their names, each once its imports have started.
// So this one may import no more than syscall: it then comes before time, which nearly every other needs.
package idle

import (
	"syscall"
	"unsafe"
)

// commandLine is inside.Idle's, as the kernel shows it.
const commandLine = "/.sbx/sbx\x00internal\x00guest\x00idle\x00"

func init() {
	if syscall.Getpid() != 1 || !wasAsked() {
		return
	}
	// The kernel then reaps orphans, and the workload cannot end the guest by a stray signal.
	for _, signal := range []syscall.Signal{syscall.SIGCHLD, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT} {
		const ignore, maskBytes = 1, 8
		action := [4]uintptr{ignore}
		_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(signal), uintptr(unsafe.Pointer(&action)), 0, maskBytes, 0, 0) // only a bad signal fails
	}
	for {
		_ = syscall.Pause()
	}
}

func wasAsked() bool {
	file, err := syscall.Open("/proc/self/cmdline", syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer func() { _ = syscall.Close(file) }()
	var line [len(commandLine) + 1]byte
	n, err := syscall.Read(file, line[:])
	return err == nil && string(line[:n]) == commandLine
}
