package host

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"sbx/internal/paths"
)

// Ended reports whether a read under /proc failed because its process or thread is gone.
func Ended(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ESRCH) }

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
	if Ended(err) {
		return "", nil
	}
	return string(file.Data), err
}

// Words splits a process's cmdline or environ.
func Words(text string) []string {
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

// Process is one that was running a moment ago.
type Process struct {
	PID  int
	Args []string
}

// ProcessesNamed lists the processes with any of the names, which the kernel cuts to 15 bytes.
func ProcessesNamed(names ...string) ([]Process, error) {
	entries, err := os.ReadDir(paths.Processes)
	if err != nil {
		return nil, err
	}
	wanted := map[string]bool{}
	for _, name := range names {
		wanted[name+"\n"] = true
	}
	var found []Process
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		text, err := os.ReadFile(ProcessPath(pid, "comm"))
		if err == nil && wanted[string(text)] {
			if text, err = os.ReadFile(ProcessPath(pid, "cmdline")); len(text) > 0 { // a zombie has none
				found = append(found, Process{pid, Words(string(text))})
			}
		}
		if err != nil && !Ended(err) {
			return nil, err
		}
	}
	return found, nil
}
