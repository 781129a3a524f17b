package app

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"sbx/internal/catalog"
	"sbx/internal/config"
	"sbx/internal/docker"
	"sbx/internal/host"
	"sbx/internal/lab"
	"sbx/internal/paths"
	"sbx/internal/report"
	"sbx/internal/result"
	"sbx/internal/verify"
	"sbx/proxies/credential"
	"sbx/proxies/secret"
	"sbx/proxies/store"
)

// Rehearsed is the outcome of a rehearsal, and where its report is.
type Rehearsed struct {
	result.Report
	Path string `json:"report"`
}

// The places in the disposable VM.
const (
	rehearsalBinary = "/usr/local/bin/sbx"
	rehearsalAgent  = "/root/agent"
)

// Rehearse applies and verifies a config in a disposable VM, with a model too unless agent is nil.
// On this machine it keeps only the lab's cache, the report and the agent test.
func Rehearse(ctx context.Context, source Source, agent *AgentOptions, emulate bool, w Watcher) (rehearsed Rehearsed, err error) {
	if err := requireRoot(); err != nil {
		return rehearsed, err
	}
	v := host.NewView(ctx)
	defer v.Close()
	s, err := source.load(v, w)
	if err == nil && agent != nil {
		err = agent.complete(v, s.Resolved)
	}
	if err != nil {
		return rehearsed, err
	}
	w.Step("Starting a disposable VM")
	vm, err := lab.Start(ctx, lab.Options{Release: s.Resolved.Kata, TryKVM: !emulate, Log: w.Progress()})
	if err != nil {
		return rehearsed, err
	}
	defer func() { err = errors.Join(err, vm.Close()) }()
	if err := os.MkdirAll(paths.State, 0o700); err != nil {
		return rehearsed, err
	}
	r := rehearsal{vm, v, w}
	verification, err := r.perform(s.Resolved, agent)
	if err != nil {
		return rehearsed, errors.Join(err, r.rescueEscapes())
	}
	machine, _ := host.Machine.Get(v) // the config was loaded with this answer
	verification.Host, verification.Rehearsal = machine.Hostname, true
	unrecorded := recordRehearsed(ctx, verification.AgentTests)
	path, err := fileReport(verification)
	return Rehearsed{verification.Report, path}, errors.Join(err, unrecorded)
}

func recordRehearsed(ctx context.Context, tests []result.AgentTest) (err error) {
	for i := range tests {
		tests[i].Rehearsal = true
		err = errors.Join(err, verify.RecordAgentTest(ctx, tests[i]))
	}
	return err
}

// rehearsal drives the sbx in the VM, which is a copy of this one.
type rehearsal struct {
	*lab.Host
	v *host.View
	w Watcher
}

func (r rehearsal) perform(cfg config.Config, agent *AgentOptions) (verification result.Verification, err error) {
	ctx := r.v.Context()
	steps, imageSize := "sbx apply --auto-approve", config.Size(0)
	if agent != nil {
		if imageSize, err = r.equip(cfg, *agent); err != nil {
			return verification, err
		}
		steps += " --skip-verify && " + agentSteps(*agent)
	}
	// With no file in /etc/sbx, the last applied config is the one that is used.
	scaled := r.Fit(cfg, imageSize)
	applied, err := catalog.AppliedFormat.Encode(config.Applied{Declared: scaled, Resolved: scaled})
	if err == nil {
		err = errors.Join(r.PutFile(ctx, rehearsalBinary, paths.Self), r.Put(ctx, paths.Applied, bytes.NewReader(applied), 0o600))
	}
	if err != nil {
		return verification, err
	}
	r.w.Step("In the VM, with sizes scaled down")
	shown := report.PrintableStream(r.w.Progress())
	code, err := r.Stream(ctx, "{ "+steps+"; } 2>&1 | grep --line-buffered -v '^Next: '; exit ${PIPESTATUS[0]}", nil, shown, shown)
	if err = errors.Join(err, shown.Close()); err != nil || code != 0 && code != 3 {
		return verification, errors.Join(err, errors.New("the rehearsal stopped before it had a verdict"))
	}
	return fetchRecord(ctx, r.Host, verify.Format, paths.Verified)
}

func fetchRecord[T any](ctx context.Context, vm *lab.Host, format host.Format[T], path string) (value T, err error) {
	stored, err := vm.Run(ctx, fmt.Sprintf("head -c %d %s", host.MaxFileSize, path), nil)
	if err != nil {
		return value, err
	}
	return format.Decode("the VM's "+path, []byte(stored.Stdout))
}

// rescueEscapes keeps an escape from a rehearsal that was cut short, as it may well be by someone who saw one.
func (r rehearsal) rescueEscapes() error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.v.Context()), 20*time.Second)
	defer cancel()
	tests, _ := fetchRecord(ctx, r.Host, host.Format[[]result.AgentTest]{}, paths.AgentTestList) // most often there is none
	return recordRehearsed(ctx, slices.DeleteFunc(tests, func(t result.AgentTest) bool { return !t.Escaped }))
}

func agentSteps(a AgentOptions) string {
	test := "sbx verify --agent --disposable --model " + lab.Quote(a.Model) + " --credential " + lab.Quote(a.Credential) +
		" --max-turns " + strconv.Itoa(a.MaxTurns) + " --timeout " + a.Timeout.String()
	if a.Image == "" {
		return test + " --claude " + rehearsalAgent
	}
	return "docker load --input " + rehearsalAgent + " && " + test + " --image " + lab.Quote(a.Image)
}

// equip gives the VM one credential, a way to its provider and no other, and Claude Code. It returns the size of the image, if there is one.
func (r rehearsal) equip(cfg config.Config, agent AgentOptions) (config.Size, error) {
	ctx := r.v.Context()
	chosen, _ := cfg.Credential(agent.Credential)
	for _, name := range credential.Hosts(chosen) {
		r.Handle(name, lab.Relay(name, credential.NewTransport()))
	}
	files, err := secret.Files(r.v, store.Host, chosen)
	if err != nil {
		return 0, err
	}
	for _, path := range files {
		file, err := host.Files.Get(r.v, path)
		if err == nil {
			err = r.PutSecret(ctx, path, file.Data)
		}
		if err != nil {
			return 0, err
		}
	}
	if agent.Image == "" {
		return 0, r.PutFile(ctx, rehearsalAgent, agent.Claude)
	}
	image, err := docker.Export(ctx, agent.Image)
	if err != nil {
		return 0, err
	}
	defer func() { _ = image.Close() }()
	if err := r.Put(ctx, rehearsalAgent, image, 0o600); err != nil {
		return 0, err
	}
	out, err := r.Run(ctx, "stat -c %s "+rehearsalAgent, nil)
	var size config.Size
	if err == nil {
		_, err = fmt.Sscan(out.Stdout, &size)
	}
	return size, err
}
