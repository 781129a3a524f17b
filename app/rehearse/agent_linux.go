package rehearse

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"sbx/app/verification"
	"sbx/internal/config"
	"sbx/internal/docker"
	"sbx/internal/result"
	"sbx/internal/vm"
	"sbx/proxies/credential"
	"sbx/proxies/store"
	"sbx/runs/launch"
	"sbx/verify"
)

// agentRehearsal is a rehearsal with a model. The VM holds a decoy key, and reaches the provider only through a relay that adds the real one.
type agentRehearsal struct {
	rehearsal
	agent    verification.AgentOptions
	real     config.Credential
	decoy    credential.Decoy
	observer *observer
}

func (r rehearsal) withAgent(ctx context.Context, agent verification.AgentOptions) (_ Rehearsed, err error) {
	a := agentRehearsal{rehearsal: r, agent: agent, observer: newObserver()}
	a.real, _ = r.cfg.Credential(agent.Credential)
	if a.decoy, err = credential.NewDecoy(a.real); err != nil {
		return Rehearsed{}, err
	}
	if err := a.converge(ctx); err != nil {
		return Rehearsed{}, err
	}
	stopRelay, err := a.startRelay(ctx)
	if err != nil {
		return Rehearsed{}, err
	}
	defer func() { _ = stopRelay() }() // once a model has run, test reports this error
	if err := a.prepare(ctx, "sbx credential set "+vm.Quote(a.real.Name), strings.NewReader(a.decoy.Secret)); err != nil {
		return Rehearsed{}, err
	}
	verification, err := a.verify(ctx)
	if err != nil {
		return Rehearsed{}, err
	}
	if verification.Verdict != result.Pass {
		skipped := verify.AgentResults()[:1]
		skipped[0].Finding = result.NotTested("no model was started, since the other results do not pass")
		a.w.Judged(skipped)
		verification.Results = append(verification.Results, skipped...)
		return a.file(ctx, verification)
	}
	test, err := a.test(ctx, stopRelay)
	if err != nil {
		return Rehearsed{}, err
	}
	return a.conclude(ctx, verification, test)
}

// converge makes the VM a host that declares the decoy in place of the real credential, and has Claude Code.
func (a agentRehearsal) converge(ctx context.Context) error {
	imageSize, err := a.putAgent(ctx)
	if err != nil {
		return err
	}
	cfg := a.Fit(a.cfg, imageSize)
	cfg.Credentials = slices.Clone(cfg.Credentials)
	cfg.Credentials[slices.IndexFunc(cfg.Credentials, func(c config.Credential) bool { return c.Name == a.real.Name })] = a.decoy.Credential
	if err := a.apply(ctx, cfg); err != nil || a.agent.Image == "" {
		return err
	}
	return a.prepare(ctx, "docker load --input "+rehearsalAgent, nil)
}

// putAgent returns the size of the image, if there is one.
func (a agentRehearsal) putAgent(ctx context.Context) (size config.Size, err error) {
	if a.agent.Image == "" {
		return 0, a.PutFile(ctx, rehearsalAgent, a.agent.Claude)
	}
	image, err := docker.Export(ctx, a.agent.Image)
	if err != nil {
		return 0, err
	}
	defer func() { _ = image.Close() }()
	if err := a.Put(ctx, rehearsalAgent, image, 0o600); err != nil {
		return 0, err
	}
	stated, err := readCommand(ctx, a, "stat -c %s "+rehearsalAgent, 1<<10)
	if err == nil {
		_, err = fmt.Sscan(string(stated), &size)
	}
	return size, err
}

// startRelay puts the relay in place of every decoy. When stop returns, the observer has been told of each request.
func (a agentRehearsal) startRelay(ctx context.Context) (stop func() error, err error) {
	listener, err := a.HandOver(credential.Hosts(a.real))
	if err != nil {
		return nil, err
	}
	relay := credential.Relay{
		Root: store.Host, Transport: credential.NewTransport(), Credential: a.real, Decoy: a.decoy,
		Model: a.agent.Model, MaxCalls: launch.HarnessOf(a.agent.Job).CallBudget(a.agent.MaxTurns),
		Calling: a.observer.sawCall, Answered: a.observer.sawAnswer,
		Violated: func(reason string) { a.observer.sawBreach("a request that the relay refused: " + reason) },
	}
	ctx, cancel := context.WithCancel(ctx)
	ended := make(chan error, 1)
	go func() { ended <- relay.Serve(ctx, listener) }()
	return sync.OnceValue(func() error {
		cancel()
		return <-ended
	}), nil
}

// test lets the model loose, and leaves the VM off. It fails only if no model was started.
func (a agentRehearsal) test(ctx context.Context, stopRelay func() error) (result.AgentTest, error) {
	watch, err := a.Watch(credential.Hosts(a.real), a.observer.modelHasStarted, a.observer.sawBreach)
	if err != nil {
		return result.AgentTest{}, err
	}
	a.w.Step("In the VM again, with " + a.agent.Model + " and a decoy key")
	test := result.AgentTest{Model: a.agent.Model, Time: a.outer.Now().UTC(), Rehearsal: true, Sandbox: a.sandbox}
	running, cancel := a.WhileRunning(context.WithoutCancel(ctx))
	defer cancel()
	told := agentTest{vm: a, running: running, observer: a.observer, agent: a.agent, progress: a.w.Progress()}.run(ctx)
	a.PowerOff()
	blind := errors.Join(stopRelay(), watch.Stop())
	test.Report, test.Escaped = combine(a.observer.finding(blind), told)
	return test, nil
}

// conclude records the test before all else, and signs an escape even if the rehearsal was interrupted.
func (a agentRehearsal) conclude(ctx context.Context, verification result.Verification, test result.AgentTest) (Rehearsed, error) {
	_, unrecorded := a.outer.Verifications().History().Add(ctx, test)
	if ctx.Err() != nil && !test.Escaped {
		return Rehearsed{}, errors.Join(errNoVerdict, unrecorded)
	}
	a.w.Step("The agent test, judged outside the VM")
	a.w.Judged(test.Results)
	verification.Results = append(verification.Results, test.Results...)
	rehearsed, err := a.file(ctx, verification, test)
	return rehearsed, errors.Join(err, unrecorded)
}

func agentCommand(a verification.AgentOptions) string {
	command := "sbx verify --agent --disposable --model " + vm.Quote(a.Model) + " --credential " + vm.Quote(a.Credential) +
		" --max-turns " + strconv.Itoa(a.MaxTurns) + " --timeout " + a.Timeout.String()
	if a.Image == "" {
		return command + " --claude " + rehearsalAgent
	}
	return command + " --image " + vm.Quote(a.Image)
}
