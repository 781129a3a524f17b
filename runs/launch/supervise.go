package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"sbx/guest"
	"sbx/internal/config"
	"sbx/internal/docker"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/proxies"
	"sbx/proxies/store"
	"sbx/runs/harness"
	"sbx/runs/record"
	"sbx/runs/secrets"
)

// ending lets a Result be the cause that ends a context.
type ending struct{ record.Result }

func (e ending) Error() string { return e.String() }

func endedBy(reason record.Reason, format string, args ...any) error {
	return ending{record.Result{Reason: reason, Detail: fmt.Sprintf(format, args...)}}
}

// supervisor is the main process of a run's unit.
type supervisor struct {
	Unit
	spec     record.Spec
	recorder *record.Recorder
	guests   []microVM
	env      []string
	helpers  sync.WaitGroup
}

// Supervise runs the run. It leaves all clearing away to the stop step, so that there is one way to do that however a run ends.
func (r Unit) Supervise(ctx context.Context) error {
	s, began := &supervisor{Unit: r}, time.Now()
	err := s.supervise(ctx)
	end, known := errors.AsType[ending](err)
	switch {
	case known:
	case ctx.Err() != nil:
		return nil // systemd tells the stop step why it sent the signal
	case r.mayRequeue() && daemonsRestarted(ctx, began):
		return nil // with no ending, the stop step puts it back in the queue
	case host.IsFull(err):
		end.Result = record.Result{Reason: record.DiskFull, Detail: "the host has no room left for its record in " + paths.Runs}
	case r.State() == record.Starting:
		end.Result = record.Result{Reason: record.LaunchFailed, Detail: err.Error()}
	default:
		end.Result = record.Result{Reason: record.Lost, Detail: err.Error()}
	}
	return r.RecordEnding(end.Result)
}

// supervise always returns an error: an ending, or what went wrong.
func (s *supervisor) supervise(ctx context.Context) (err error) {
	if s.spec, err = s.Spec(); err != nil {
		return err
	}
	v := host.NewView(ctx)
	secrets, err := secrets.Read(v, s.spec.Job, s.spec.Host)
	v.Close()
	if err != nil {
		return err
	}
	if s.recorder, err = s.NewRecorder(s.spec, secrets); err != nil {
		return err
	}
	defer s.recorder.Close()

	if s.spec.Starts > 1 {
		s.recorder.Logf("its launch was cut off before any work began, so it went back in the queue")
	}
	s.recorder.Logf("starting")
	booting, cancel := context.WithTimeoutCause(ctx, launchTimeout, fmt.Errorf("no guest was up after %s", config.Duration(launchTimeout)))
	defer cancel()
	if err := s.prepare(booting, secrets); err != nil {
		return errors.Join(context.Cause(booting), err)
	}
	s.recorder.Logf("the guest is up at %s", s.guests[0].Port.Address)

	limit := s.spec.Job.Timeout
	working, cancel := context.WithTimeoutCause(ctx, limit, endedBy(record.TimedOut, "it reached its limit of %s", config.Duration(limit)))
	working, end := context.WithCancelCause(working)
	defer func() { end(nil); cancel(); s.helpers.Wait() }()
	s.helpers.Go(func() { s.watchDisks(working, end) })
	err = s.work(working, end)
	if cause := context.Cause(working); cause != nil {
		return cause
	}
	return err
}

func (s *supervisor) prepare(ctx context.Context, secrets map[string]string) (err error) {
	if s.spec, err = s.withCurrentLauncher(ctx, s.spec); err != nil {
		return err
	}
	if s.guests, err = s.launch(ctx, s.spec); err != nil {
		return err
	}
	agent, job := &s.guests[0], s.spec.Job
	token, err := proxies.Register(s.grant())
	if err != nil {
		return err
	}
	s.env = slices.Concat(proxies.GuestEnv(s.spec.Host, job.Credential, token), assignments(secrets), []string{guest.RunVariable + "=" + s.ID, guest.TokenVariable + "=" + token})
	for i, variable := range s.env {
		if name, _, _ := strings.Cut(variable, "="); strings.EqualFold(name, "no_proxy") {
			for _, target := range s.reachable() {
				s.env[i] += "," + target.Name + "," + target.Address.String()
			}
		}
	}
	if attach := s.spec.Attach; attach != nil {
		process := docker.Process{Command: s.spec.Command, Env: append(s.env, "TERM=xterm"), Stdin: attach.Stdin, TTY: attach.TTY}
		if attach.Stdin && !attach.TTY {
			process.Command = guest.Feed.With(process.Command...)
		}
		process.Command = guest.Killable.With(process.Command...)
		if agent.Process, err = docker.Prepare(ctx, agent.Container, process); err != nil {
			return err
		}
	}
	for _, target := range s.guests[1:] {
		agent.Targets = append(agent.Targets, target.Launch)
	}
	return record.WriteFile(s.Run, record.LaunchFormat, record.LaunchFile, agent.Launch)
}

func assignments(variables map[string]string) []string {
	var env []string
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		env = append(env, name+"="+variables[name])
	}
	return env
}

func (s *supervisor) reachable() []harness.Reachable {
	var targets []harness.Reachable
	for i, target := range s.spec.Job.Targets {
		targets = append(targets, harness.Reachable{Name: target.Name, Address: s.guests[i+1].Port.Address, Ports: target.Ports})
	}
	return targets
}

func (s *supervisor) work(ctx context.Context, end context.CancelCauseFunc) error {
	defer watchBudget(ctx, store.Host, s.grant(), end)()
	if err := s.getReady(ctx); err != nil {
		return err
	}
	switch {
	case s.spec.Attach != nil:
		for s.alive(ctx) && host.Sleep(ctx, 5*time.Second) == nil {
			continue // the caller ends the run
		}
		return errGuestGone
	case s.spec.IsAgent():
		return s.runAgent(ctx, end)
	}
	stdout, err := s.recorder.Stream(record.StdoutFile, record.MaxOutput, s.recorder.Lines(record.KindStdout))
	if err != nil {
		return err
	}
	code, err := s.runWorkload(ctx, s.spec.Command, nil, docker.Streams{Stdout: stdout})
	if err != nil {
		return err
	}
	return ending{record.Result{Reason: record.Exited, ExitCode: &code}}
}

// getReady starts the targets, and finds out whether the task can be done before any model call is paid for.
func (s *supervisor) getReady(ctx context.Context) error {
	var addresses []string
	for i, target := range s.spec.Job.Targets {
		g := s.guests[i+1]
		log, err := s.recorder.Stream("target-"+target.Name+".log", record.MaxLog, io.Discard)
		if err != nil {
			return err
		}
		s.helpers.Go(func() {
			code, err := docker.Exec(ctx, g.Container, docker.Process{Command: guest.Killable.With(target.Command...), Env: assignments(target.Env)}, docker.Streams{Stdout: log, Stderr: log})
			if err == nil {
				s.recorder.Logf("the command of the target %s exited with code %d", target.Name, code)
			} else if ctx.Err() == nil {
				s.recorder.Logf("the target %s is lost: %v", target.Name, err)
			}
		})
		for _, port := range target.Ports {
			addresses = append(addresses, netip.AddrPortFrom(g.Port.Address, port).String())
		}
	}
	if len(addresses) > 0 {
		if err := s.check(ctx, guest.Await.With(addresses...), "a target does not answer; see its log in the record"); err != nil {
			return err
		}
	}
	if len(s.spec.Job.Ready) > 0 {
		return s.check(ctx, s.spec.Job.Ready, "the ready command failed; see ready.log in the record")
	}
	return nil
}

func (s *supervisor) check(ctx context.Context, command []string, complaint string) error {
	log, err := s.recorder.Stream("ready.log", record.MaxLog, s.recorder.Lines(record.KindReady))
	if err != nil {
		return err
	}
	code, err := s.exec(ctx, command, nil, docker.Streams{Stdout: log, Stderr: log})
	if err == nil && code != 0 {
		return ending{record.Result{Reason: record.NotReady, ExitCode: &code, Detail: complaint}}
	}
	return err
}

func (s *supervisor) runWorkload(ctx context.Context, command, env []string, streams docker.Streams) (code int, err error) {
	if streams.Stderr, err = s.recorder.Stream(record.StderrFile, record.MaxLog, s.recorder.Lines(record.KindStderr)); err != nil {
		return 0, err
	}
	return s.exec(ctx, command, env, streams)
}

var errGuestGone = errors.New("the guest died, or its container was removed")

// exec runs a command in the agent's guest. A process that dies with its guest has an exit code too, which would mislead.
func (s *supervisor) exec(ctx context.Context, command, env []string, streams docker.Streams) (int, error) {
	process := docker.Process{Command: command, Env: slices.Concat(s.env, env), Dir: s.spec.Job.Workdir}
	if streams.Stdin != nil || len(s.spec.Job.Secrets) > 0 {
		streams.Stdin = guest.WithEnvironment(process.Env, cmp.Or[io.Reader](streams.Stdin, strings.NewReader("")))
		process.Command, process.Env = guest.Work.With(command...), nil
	}
	process.Command = guest.Killable.With(process.Command...)
	code, err := docker.Exec(ctx, s.guests[0].Container, process, streams)
	if ctx.Err() == nil && (err != nil || code > 128) && !s.answers(ctx) {
		return 0, errGuestGone
	}
	return code, err
}

// answers asks the guest itself: Docker goes on listing a dying container for a while.
func (s *supervisor) answers(ctx context.Context) bool {
	container := s.guests[0].Container
	err := afterWorkload(ctx, s.spec, container, func() error {
		ctx, cancel := context.WithTimeout(ctx, guestTimeout)
		defer cancel()
		return ask(ctx, container, guest.Await.With(), nil, io.Discard)
	})
	return err == nil
}

func (s *supervisor) alive(ctx context.Context) bool {
	details, err := docker.Inspect(ctx, s.guests[0].Container)
	return err == nil && details.Running
}
