// Package rehearse applies and verifies a config in a disposable VM, and judges a model in it from outside.
package rehearse

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"sbx/app/language"
	"sbx/app/reports"
	"sbx/app/verification"
	"sbx/app/workflow"
	"sbx/catalog"
	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/internal/vm"
	"sbx/verify"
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
// On this machine it keeps only the VM's cache, the report and the agent test.
func Rehearse(ctx context.Context, h workflow.Host, source language.Source, agent *verification.AgentOptions, emulate bool, w workflow.Watcher) (rehearsed Rehearsed, err error) {
	if err := h.RequireRoot(); err != nil {
		return rehearsed, err
	}
	v := h.Observe(ctx)
	defer v.Close()
	s, err := h.Load(v, source, w)
	if err == nil && agent != nil {
		err = agent.Complete(v, s.Resolved)
	}
	if err != nil {
		return rehearsed, err
	}
	sandbox, err := catalog.PortableFingerprintWith(v, s.Resolved, paths.Self)
	if err := errors.Join(err, os.MkdirAll(h.Root.Join(paths.State), 0o700)); err != nil {
		return rehearsed, err
	}
	w.Step("Starting a disposable VM")
	machine, err := vm.Start(ctx, vm.Options{System: vm.Debian, Release: s.Resolved.Kata, TryKVM: !emulate, Log: w.Progress()})
	if err != nil {
		return rehearsed, err
	}
	defer func() { err = errors.Join(err, machine.Close()) }()
	r := rehearsal{machine, h, s.Resolved, sandbox, w}
	if agent != nil {
		return r.withAgent(ctx, *agent)
	}
	if err := r.apply(ctx, r.Fit(r.cfg, 0)); err != nil {
		return rehearsed, err
	}
	verification, err := r.verify(ctx)
	if err != nil {
		return rehearsed, err
	}
	return r.file(ctx, verification)
}

// rehearsal drives the sbx in the VM, which is a copy of this one.
type rehearsal struct {
	*vm.Host
	outer   workflow.Host // the machine that runs the VM, and keeps its results
	cfg     config.Config
	sandbox catalog.Fingerprint // worked out on this side, so the VM has no say in what a test is bound to
	w       workflow.Watcher
}

func (r rehearsal) apply(ctx context.Context, scaled config.Config) error {
	// With no file in /etc/sbx, the last applied config is the one that is used.
	applied, err := catalog.AppliedFormat.Encode(config.Applied{Declared: scaled, Resolved: scaled})
	if err == nil {
		err = errors.Join(r.PutFile(ctx, rehearsalBinary, paths.Self), r.Put(ctx, paths.Applied, bytes.NewReader(applied), 0o600))
	}
	if err != nil {
		return err
	}
	r.w.Step("In the VM, with sizes scaled down")
	return r.prepare(ctx, "sbx apply --auto-approve --skip-verify", nil)
}

var errNoVerdict = errors.New("the rehearsal stopped before it had a verdict")

// prepare runs a step that has to succeed.
func (r rehearsal) prepare(ctx context.Context, command string, stdin io.Reader) error {
	if code, err := showCommand(ctx, r, command, stdin, r.w.Progress()); err != nil || code != 0 {
		return errors.Join(err, errNoVerdict)
	}
	return nil
}

// verify has to come before any model: only until then is the VM's word worth signing.
func (r rehearsal) verify(ctx context.Context) (result.Verification, error) {
	const failedVerdict = 3
	if code, err := showCommand(ctx, r, "sbx verify", nil, r.w.Progress()); err != nil || code != 0 && code != failedVerdict {
		return result.Verification{}, errors.Join(err, errNoVerdict)
	}
	stored, err := readCommand(ctx, r, "cat "+paths.Verified, host.MaxFileSize)
	if err != nil {
		return result.Verification{}, fmt.Errorf("read the VM's verification: %w", err)
	}
	return verify.Format.Decode("the VM's "+paths.Verified, stored)
}

// file signs a verification as this host's rehearsal. What it says of models comes from this host's own records, and from the tests just made.
func (r rehearsal) file(ctx context.Context, verification result.Verification, made ...result.AgentTest) (Rehearsed, error) {
	v := r.outer.Observe(context.WithoutCancel(ctx))
	defer v.Close()
	models, unreadable := r.outer.Verifications().ReadRehearsedModels(v, r.cfg, r.sandbox, made)
	admission := models.Result(unreadable, r.outer.Now())
	results := slices.DeleteFunc(verification.Results, func(each result.Result) bool { return each.ID == admission.ID })
	machine, _ := host.Machine.Get(v) // uname and sysinfo cannot fail
	verification.Time, verification.Host, verification.Rehearsal = r.outer.Now().UTC(), machine.Hostname, true
	verification.Report, verification.AgentTests = result.Judge(append(results, admission)), models.Tests
	path, err := reports.File(r.outer.Root, verification)
	r.w.Judged([]result.Result{admission})
	return Rehearsed{verification.Report, path}, err
}
