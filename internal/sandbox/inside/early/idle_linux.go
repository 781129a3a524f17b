package early

import (
	"syscall"
	"unsafe"
)

// EndWorkload has the first process kill all others. Unlike a verb it needs no new process, for which a guest may have no room.
const EndWorkload = syscall.SIGPWR

// idle is the first process of a guest.
func idle() {
	const ignore, block, maskBytes = 1, 0, 8
	// The kernel gives a signal to the first thread if it can, and packages start on that one.
	awaited := uint64(1) << (EndWorkload - 1)
	_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGPROCMASK, block, uintptr(unsafe.Pointer(&awaited)), 0, maskBytes, 0, 0) // only a bad mask fails
	// The kernel then reaps orphans, and the workload cannot end the guest by a stray signal.
	for _, signal := range []syscall.Signal{syscall.SIGCHLD, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT} {
		action := [4]uintptr{ignore}
		_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(signal), uintptr(unsafe.Pointer(&action)), 0, maskBytes, 0, 0) // only a bad signal fails
	}
	for {
		if _, _, failure := syscall.Syscall6(syscall.SYS_RT_SIGTIMEDWAIT, uintptr(unsafe.Pointer(&awaited)), 0, 0, maskBytes, 0, 0); failure == 0 {
			_ = syscall.Kill(-1, syscall.SIGKILL)
		}
	}
}
