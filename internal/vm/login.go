//go:build linux

package vm

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"golang.org/x/crypto/ssh"
	"golang.org/x/term"
)

// Login hands a terminal to a root shell on the host, and returns that shell's exit code.
func (s *Shell) Login(ctx context.Context, terminal *os.File) (int, error) {
	fd := int(terminal.Fd())
	width, height, err := term.GetSize(fd)
	if err != nil {
		return -1, fmt.Errorf("%s is not a terminal: %w", terminal.Name(), err)
	}
	return s.inSession(ctx, func(session *ssh.Session) error {
		if err := session.RequestPty(cmp.Or(os.Getenv("TERM"), "xterm"), height, width, nil); err != nil {
			return err
		}
		cooked, err := term.MakeRaw(fd)
		if err != nil {
			return err
		}
		defer func() { _ = term.Restore(fd, cooked) }()
		session.Stdin, session.Stdout, session.Stderr = terminal, terminal, terminal
		if err := session.Shell(); err != nil {
			return err
		}
		return session.Wait()
	})
}
