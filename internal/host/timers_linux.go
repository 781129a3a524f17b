package host

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// RelaxTimers lets the timers of this process, and of any that it starts, fire late. While a program makes
// system calls, Go's runtime sets one every 20 µs, and in a virtual machine each of those can be an exit from it.
func RelaxTimers() {
	const slack = 10 * time.Millisecond
	_, _, _ = syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_SET_TIMERSLACK, uintptr(slack), 0) // without it, all is only slower
}
