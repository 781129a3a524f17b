package early

import "syscall"

// mortal execs a command that the kernel may kill when memory runs out, or exits with 127 if it cannot. Kata protects
// all of a guest's processes from the OOM killer or none. The first must be protected, because the guest and its /out
// would end with it.
func mortal(command []string) {
	err := writeFile("/proc/self/oom_score_adj", "0")
	if err == nil {
		err = limitOpenFiles()
	}
	if err == nil {
		err = execute(command)
	}
	_, _ = syscall.Write(syscall.Stderr, []byte("sbx: cannot run "+command[0]+": "+err.Error()+"\n"))
	syscall.Exit(127)
}

// limitOpenFiles lowers the limit on open files that a command inherits from Kata's agent. Under systemd that is about
// a billion, which hangs a tool that closes every descriptor or keeps a table of them. Kata does not apply Docker's
// limits to an exec.
func limitOpenFiles() error {
	const soft, hard = 1 << 16, 1 << 19 // the second is systemd's own default
	var inherited syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &inherited); err != nil {
		return err
	}
	return syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: min(soft, inherited.Max), Max: min(hard, inherited.Max)})
}

func writeFile(path, text string) error {
	file, err := syscall.Open(path, syscall.O_WRONLY|syscall.O_CLOEXEC, 0)
	if err == nil {
		_, err = syscall.Write(file, []byte(text))
	}
	return err
}

// execute looks the program up as a shell would, and returns only if it fails.
func execute(command []string) error {
	program := command[0]
	if hasSlash := len(splitTerminated('/', program)) > 0; hasSlash {
		return syscall.Exec(program, command, syscall.Environ())
	}
	var failure error = syscall.ENOENT
	path, _ := syscall.Getenv("PATH")
	for _, folder := range splitTerminated(':', path+":") {
		if err := syscall.Exec(folder+"/"+program, command, syscall.Environ()); err != syscall.ENOENT && err != syscall.ENOTDIR { //nolint:errorlint // a bare Errno
			failure = err
		}
	}
	return failure
}
