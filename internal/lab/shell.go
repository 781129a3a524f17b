//go:build linux

package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/crypto/ssh"
)

// Shell runs commands as root on the lab's host. Each has an SSH connection of
// its own, so it is safe for concurrent use and outlasts a reboot.
type Shell struct {
	seat   seat
	config *ssh.ClientConfig
}

// Output is how a command ended.
type Output struct {
	Stdout, Stderr string
	ExitCode       int
}

// The files with which root logs in to a host of the running lab, and knows it.
const (
	LoginKeyPath = string(runningBase) + "/login"
	HostKeyPath  = string(runningBase) + "/host.pub"
)

// Attach returns a shell on the running lab, which another process may have started.
func Attach() (*Shell, error) { return attach(firstSeat) }

func attach(s seat) (*Shell, error) {
	private, err := os.ReadFile(LoginKeyPath)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("no lab is running")
	} else if err != nil {
		return nil, err
	}
	login, err := ssh.ParsePrivateKey(private)
	if err != nil {
		return nil, fmt.Errorf("read the lab's login key: %w", err)
	}
	public, err := os.ReadFile(HostKeyPath)
	if err != nil {
		return nil, err
	}
	hostKey, _, _, _, err := ssh.ParseAuthorizedKey(public)
	if err != nil {
		return nil, fmt.Errorf("read the lab's host key: %w", err)
	}
	return &Shell{s, &ssh.ClientConfig{
		User:              "root",
		Auth:              []ssh.AuthMethod{ssh.PublicKeys(login)},
		HostKeyCallback:   ssh.FixedHostKey(hostKey),
		HostKeyAlgorithms: []string{hostKey.Type()},
	}}, nil
}

// Run runs a shell command and collects its output; stdin may be nil. A command
// that fails is not an error: an error means that its end was not seen.
func (s *Shell) Run(ctx context.Context, command string, stdin io.Reader) (Output, error) {
	var stdout, stderr strings.Builder
	code, err := s.Stream(ctx, command, stdin, &stdout, &stderr)
	return Output{stdout.String(), stderr.String(), code}, err
}

// Stream is Run with the output written as it comes; it returns the exit code.
// stdout and stderr are written concurrently. When ctx ends the connection is
// dropped, as an operator's might be, which does not itself kill the command.
func (s *Shell) Stream(ctx context.Context, command string, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
	code, err := s.inSession(ctx, func(session *ssh.Session) error {
		session.Stdin, session.Stdout, session.Stderr = stdin, stdout, stderr
		return session.Run(command)
	})
	if err != nil {
		return code, fmt.Errorf("run %q in the lab: %w", command, err)
	}
	return code, nil
}

// output returns what a command printed, and an error unless it succeeded.
func (s *Shell) output(ctx context.Context, command string) (string, error) {
	out, err := s.Run(ctx, command, nil)
	if err == nil && out.ExitCode != 0 {
		err = fmt.Errorf("%q exited %d in the lab: %s", command, out.ExitCode, lastLines(out.Stderr))
	}
	return strings.TrimSpace(out.Stdout), err
}

// inSession calls run with a new session, and turns its result into an exit code.
func (s *Shell) inSession(ctx context.Context, run func(*ssh.Session) error) (int, error) {
	err := s.connect(ctx, run)
	if exit, ok := errors.AsType[*ssh.ExitError](err); ok {
		return exit.ExitStatus(), nil
	}
	switch {
	case err == nil:
		return 0, nil
	case ctx.Err() != nil:
		return -1, context.Cause(ctx)
	default:
		return -1, err
	}
}

func (s *Shell) connect(ctx context.Context, run func(*ssh.Session) error) error {
	address := s.seat.address + ":22"
	conn, err := dial(ctx, address)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	secured, channels, requests, err := ssh.NewClientConn(conn, address, s.config)
	if err != nil {
		return err
	}
	session, err := ssh.NewClient(secured, channels, requests).NewSession()
	if err != nil {
		return err
	}
	return run(session)
}
