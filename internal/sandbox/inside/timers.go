package inside

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// relaxTimers lets this process's timers fire late. While it makes system calls, Go's runtime
// sets one every 20 µs, and in a guest each of those can be an exit to the host.
func relaxTimers() {
	const slack = 10 * time.Millisecond
	_, _, _ = syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_SET_TIMERSLACK, uintptr(slack), 0) // without it, all is only slower
}
