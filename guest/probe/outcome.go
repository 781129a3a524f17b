package probe

import (
	"errors"
	"net"
	"slices"

	"golang.org/x/sys/unix"
)

func outcomeOf(err error) Outcome {
	isAny := func(causes ...error) bool {
		return slices.ContainsFunc(causes, func(cause error) bool { return errors.Is(err, cause) })
	}
	failure, isNetError := errors.AsType[net.Error](err)
	switch {
	case err == nil:
		return Worked
	case isAny(unix.ENOENT, unix.ENODEV):
		return Absent
	case isAny(unix.EPERM, unix.EROFS, unix.ECONNRESET):
		return Refused
	case isNetError && failure.Timeout():
		return NoAnswer
	}
	return Outcome(err.Error())
}
