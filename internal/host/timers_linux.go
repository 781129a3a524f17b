package host

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// RelaxTimers lets the timers of this process, and of any that it starts, fire late. It ignores a failure, which only costs speed.
//
// While a program makes system calls, Go's runtime sets a timer every 20 µs, and in a virtual machine each one can cause a VM exit.
func RelaxTimers() {
	const slack = 10 * time.Millisecond
	_, _, _ = syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_SET_TIMERSLACK, uintptr(slack), 0)
}
