// Package early carries out the two verbs that a guest's workload has to wait for: idle and mortal.
//
// It runs before the other packages are initialised, because they would make the guest read most of sbx from a cold
// disk. Go initialises packages in the order of their names, each after its imports. This package therefore imports
// nothing but syscall and unsafe, which puts it before time, on which nearly every other package depends.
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

// commandLine returns what os.Args will hold, or nil if it cannot be read.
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
		}
		if n == 0 {
			return splitTerminated(0, string(line))
		}
		line = append(line, part[:n]...)
	}
}

// splitTerminated returns each part of text that ends with the separator. It drops what follows the last one.
func splitTerminated(separator byte, text string) (parts []string) {
	start := 0
	for i := range len(text) {
		if text[i] == separator {
			parts = append(parts, text[start:i])
			start = i + 1
		}
	}
	return parts
}
