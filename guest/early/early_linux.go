// Package early does the verbs that a guest's workload has to wait for.
//
// It takes over before the other packages start, since they would have the guest read most of sbx from a cold disk.
// Go starts packages in the order of their names, each once its imports have started.
// So this one may import no more than syscall: it then comes before time, which nearly every other needs.
package early

import "syscall"

func init() {
	args := commandLine()
	if len(args) < 4 || args[0] != "/.sbx/sbx" || args[1] != "internal" || args[2] != "guest" {
		return
	}
	switch verb := args[3]; {
	case verb == "idle" && syscall.Getpid() == 1:
		idle()
	case verb == "mortal" && len(args) > 4:
		mortal(args[4:])
	}
}

// commandLine is what os.Args will be, or nothing.
func commandLine() []string {
	file, err := syscall.Open("/proc/self/cmdline", syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer func() { _ = syscall.Close(file) }()
	var line []byte
	for part := make([]byte, 4096); ; {
		n, err := syscall.Read(file, part)
		if err != nil {
			return nil
		} else if n == 0 {
			return endedBy(0, string(line))
		}
		line = append(line, part[:n]...)
	}
}

// endedBy gives each part of a text that the separator ends.
func endedBy(separator byte, text string) (parts []string) {
	start := 0
	for i := range len(text) {
		if text[i] == separator {
			parts, start = append(parts, text[start:i]), i+1
		}
	}
	return parts
}
