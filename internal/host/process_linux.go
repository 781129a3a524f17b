package host

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"sbx/internal/paths"
)

// IsProcessGone reports whether a read under /proc failed because its process or thread is gone.
func IsProcessGone(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ESRCH)
}

// ProcessPath names a file in a process's folder under /proc.
func ProcessPath(pid int, file string) string {
	return filepath.Join(paths.Processes, strconv.Itoa(pid), file)
}

// ServiceFile reads a file of a service's main process, such as status. It is empty if there is no such process.
func ServiceFile(v *View, service, name string) (string, error) {
	pid, err := MainPIDs.Get(v, service)
	if err != nil || pid == 0 {
		return "", err
	}
	file, err := Files.Get(v, ProcessPath(pid, name))
	if IsProcessGone(err) {
		return "", nil
	}
	return string(file.Data), err
}

// SplitNUL splits a process's cmdline or environ.
func SplitNUL(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == 0 })
}

// StatusField gives one line's value in a process's status, or "".
func StatusField(status, name string) string {
	for line := range strings.Lines(status) {
		if value, found := strings.CutPrefix(line, name+":"); found {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// Process describes a process as it was when it was listed.
type Process struct {
	PID  int
	Args []string
}

// ProcessesNamed lists the processes that have any of the names, which the kernel cuts to 15 bytes.
// It skips zombies and processes that end meanwhile. Any other failure to read one is an error.
func ProcessesNamed(names ...string) ([]Process, error) {
	return processesNamed(paths.Processes, names)
}

func processesNamed(procDir string, names []string) ([]Process, error) {
	proc, err := procfs.NewFS(procDir)
	if err != nil {
		return nil, err
	}
	all, err := proc.AllProcs()
	if err != nil {
		return nil, err
	}
	var found []Process
	for _, process := range all {
		args, err := argsIfNamed(process, names)
		if err != nil && !IsProcessGone(err) {
			return nil, err
		}
		if len(args) > 0 {
			found = append(found, Process{process.PID, args})
		}
	}
	return found, nil
}

// argsIfNamed returns the non-empty arguments of a process that has one of the names. A zombie has none.
func argsIfNamed(process procfs.Proc, names []string) ([]string, error) {
	name, err := process.Comm()
	if err != nil || !slices.Contains(names, name) {
		return nil, err
	}
	args, err := process.CmdLine()
	return slices.DeleteFunc(args, func(arg string) bool { return arg == "" }), err
}
