package early

import (
	"syscall"
	"unsafe"
)

// EndWorkload has the first process kill all others. Unlike a verb it needs no new process, for which a guest may have no room.
const EndWorkload = syscall.SIGPWR

const maskBytes = 8

// idle is the first process of a guest. It has to act when thousands of others want the CPU, and when any
// page that it touched anew would queue behind them all for the OOM killer. So it goes first, and keeps its pages.
func idle() {
	const ignore, block, lockOnFault, first = 1, 0, 4, -20
	// The kernel gives a signal to the first thread if it can, and packages start on that one.
	awaited := uint64(1) << (EndWorkload - 1)
	_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGPROCMASK, block, uintptr(unsafe.Pointer(&awaited)), 0, maskBytes, 0, 0) // only a bad mask fails
	// The kernel then reaps orphans, and the workload cannot end the guest by a stray signal.
	for _, signal := range []syscall.Signal{syscall.SIGCHLD, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT} {
		action := [4]uintptr{ignore}
		_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(signal), uintptr(unsafe.Pointer(&action)), 0, maskBytes, 0, 0) // only a bad signal fails
	}
	// Without either, it still serves a guest that is not in that state.
	_ = syscall.Setpriority(syscall.PRIO_PROCESS, 0, first)
	_ = syscall.Mlockall(syscall.MCL_CURRENT | lockOnFault)
	killAllAtEach(&awaited)
}

// killAllAtEach never goes back to Go's scheduler, and has run all of its code once before it first waits.
//
//go:nosplit
func killAllAtEach(awaited *uint64) {
	const everyone = ^uintptr(0)
	entersyscall()
	for signal := uintptr(0); ; {
		_, _, _ = syscall.RawSyscall6(syscall.SYS_KILL, everyone, signal, 0, 0, 0, 0)
		_, _, failure := syscall.RawSyscall6(syscall.SYS_RT_SIGTIMEDWAIT, uintptr(unsafe.Pointer(awaited)), 0, 0, maskBytes, 0, 0)
		if signal = 0; failure == 0 {
			signal = uintptr(syscall.SIGKILL)
		}
	}
}

// entersyscall tells Go's runtime not to expect this thread back, so that it does not wake to look for it.
//
//go:linkname entersyscall runtime.entersyscall
func entersyscall()
