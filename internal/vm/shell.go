//go:build linux

package vm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync/atomic"

	"golang.org/x/crypto/ssh"
)

// Shell runs commands as root on the VM. Each has an SSH connection to itself, so it is safe for concurrent use.
type Shell struct {
	slot   slot
	config *ssh.ClientConfig
	// idle is the last command's connection, kept for the next: under emulation a new one takes over a second.
	idle atomic.Pointer[ssh.Client]
}

// Output is how a command ended.
type Output struct {
	Stdout, Stderr string
	ExitCode       int
}

// The files with which root logs in to a host of the running VM, and knows it.
const (
	LoginKeyPath = string(runningBase) + "/login"
	HostKeyPath  = string(runningBase) + "/host.pub"
)

// Attach returns a shell on the running VM, which another process may have started.
func Attach() (*Shell, error) { return attach(firstSlot) }

func attach(s slot) (*Shell, error) {
	private, err := os.ReadFile(LoginKeyPath)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("no VM is running")
	} else if err != nil {
		return nil, err
	}
	login, err := ssh.ParsePrivateKey(private)
	if err != nil {
		return nil, fmt.Errorf("read the VM's login key: %w", err)
	}
	public, err := os.ReadFile(HostKeyPath)
	if err != nil {
		return nil, err
	}
	hostKey, _, _, _, err := ssh.ParseAuthorizedKey(public)
	if err != nil {
		return nil, fmt.Errorf("read the VM key: %w", err)
	}
	return &Shell{slot: s, config: &ssh.ClientConfig{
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
		return code, fmt.Errorf("run %q in the VM: %w", command, err)
	}
	return code, nil
}

// output returns what a command printed, and an error unless it succeeded.
func (s *Shell) output(ctx context.Context, command string) (string, error) {
	out, err := s.Run(ctx, command, nil)
	if err == nil && out.ExitCode != 0 {
		err = fmt.Errorf("%q exited %d in the VM: %s", command, out.ExitCode, lastLines(out.Stderr))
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

func (s *Shell) connect(ctx context.Context, run func(*ssh.Session) error) (err error) {
	client := s.idle.Swap(nil)
	if client == nil {
		if client, err = s.logIn(ctx); err != nil {
			return err
		}
	}
	stop := context.AfterFunc(ctx, func() { _ = client.Close() })
	session, err := client.NewSession()
	if err == nil {
		err = run(session)
		_ = session.Close() // the command has ended
	}
	_, exited := errors.AsType[*ssh.ExitError](err)
	isSound := stop() && (err == nil || exited)
	if !isSound || !s.idle.CompareAndSwap(nil, client) {
		_ = client.Close()
	}
	return err
}

func (s *Shell) logIn(ctx context.Context) (*ssh.Client, error) {
	address := s.slot.address + ":22"
	conn, err := dial(ctx, address)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	secured, channels, requests, err := ssh.NewClientConn(conn, address, s.config)
	if err != nil {
		return nil, err
	}
	return ssh.NewClient(secured, channels, requests), nil
}

// disconnect drops the idle connection, which does not outlast a reboot.
func (s *Shell) disconnect() {
	if client := s.idle.Swap(nil); client != nil {
		_ = client.Close()
	}
}
