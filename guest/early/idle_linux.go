package early

import (
	"syscall"
	"unsafe"
)

// EndWorkload is the signal that makes the first process kill all others. Unlike a verb it needs no new process, for
// which a guest may have no room.
const EndWorkload = syscall.SIGPWR

const maskBytes = 8

// idle runs as the first process of a guest, and never returns. It takes the highest priority and locks its pages in
// memory, because it has to act when thousands of processes want the CPU, and when a page fault would wait behind them
// for the OOM killer.
func idle() {
	const ignore, block, lockOnFault, highestPriority = 1, 0, 4, -20
	// The kernel delivers a signal to the main thread if it can, and init functions run on that thread.
	awaited := uint64(1) << (EndWorkload - 1)
	_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGPROCMASK, block, uintptr(unsafe.Pointer(&awaited)), 0, maskBytes, 0, 0) // only a bad mask fails
	// With these ignored, the kernel reaps orphans, and the workload cannot end the guest by a stray signal.
	for _, signal := range []syscall.Signal{syscall.SIGCHLD, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT} {
		action := [4]uintptr{ignore}
		_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(signal), uintptr(unsafe.Pointer(&action)), 0, maskBytes, 0, 0) // only a bad signal fails
	}
	// If either call fails, the process still works in a guest that is not overloaded.
	_ = syscall.Setpriority(syscall.PRIO_PROCESS, 0, highestPriority)
	_ = syscall.Mlockall(syscall.MCL_CURRENT | lockOnFault)
	killAllOnSignal(&awaited)
}

// killAllOnSignal kills every other process each time an awaited signal arrives. It never returns to Go's scheduler. Its
// first pass sends signal 0, so that all its code is in memory before it waits.
//
//go:nosplit
func killAllOnSignal(awaited *uint64) {
	const everyone = ^uintptr(0)
	entersyscall()
	for signal := uintptr(0); ; {
		_, _, _ = syscall.RawSyscall6(syscall.SYS_KILL, everyone, signal, 0, 0, 0, 0)
		_, _, failure := syscall.RawSyscall6(syscall.SYS_RT_SIGTIMEDWAIT, uintptr(unsafe.Pointer(awaited)), 0, 0, maskBytes, 0, 0)
		signal = 0
		if failure == 0 {
			signal = uintptr(syscall.SIGKILL)
		}
	}
}

// entersyscall tells Go's runtime not to expect this thread back, so that it does not wake to look for it.
//
//go:linkname entersyscall runtime.entersyscall
func entersyscall()
