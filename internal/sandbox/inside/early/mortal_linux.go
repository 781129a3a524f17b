package early

import "syscall"

// mortal becomes a command that the kernel may kill when memory runs out. Kata spares all of a guest's
// processes or none, and the first has to be spared: the guest would end with it, and take /out along.
func mortal(command []string) {
	err := writeFile("/proc/self/oom_score_adj", "0")
	if err == nil {
		err = execute(command)
	}
	_, _ = syscall.Write(syscall.Stderr, []byte("sbx: cannot run "+command[0]+": "+err.Error()+"\n"))
	syscall.Exit(127)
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
	if hasSlash := len(endedBy('/', program)) > 0; hasSlash {
		return syscall.Exec(program, command, syscall.Environ())
	}
	var failure error = syscall.ENOENT
	path, _ := syscall.Getenv("PATH")
	for _, folder := range endedBy(':', path+":") {
		if err := syscall.Exec(folder+"/"+program, command, syscall.Environ()); err != syscall.ENOENT && err != syscall.ENOTDIR { //nolint:errorlint // a bare Errno
			failure = err
		}
	}
	return failure
}
