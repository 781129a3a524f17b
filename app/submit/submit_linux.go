// Package submit queues jobs and commands, and follows them.
package submit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"sbx/app/language"
	"sbx/app/workflow"
	"sbx/hcl"
	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/proxies"
	"sbx/runs/capacity"
	"sbx/runs/record"
	"sbx/runs/secrets"
)

// Jobs queues one run for each prompt of each job. If any job cannot run, none is queued.
// The source's variables are for the job files.
func Jobs(ctx context.Context, h workflow.Host, source language.Source, files []string, w workflow.Watcher) ([]record.Run, error) {
	return submit(ctx, h, language.Source{Path: source.Path}, w, func(v *host.View, cfg config.Config) ([]config.Job, error) {
		machine, err := host.Machine.Get(v)
		options := source.Options(machine)
		options.Host = &cfg
		jobs, diagnostics := hcl.LoadJobs(files, options)
		if diagnostics.HasErrors() {
			return nil, language.ConfigError{Diagnostics: diagnostics}
		}
		_ = diagnostics.Render(w.Progress(), false)
		return jobs, err
	}, func(job record.Spec) (specs []record.Spec) {
		for i, prompt := range job.Job.Prompts {
			spec := job
			spec.Job.Prompts = []string{prompt}
			if len(job.Job.Prompts) > 1 {
				spec.Name = fmt.Sprintf("%s/%d", job.Name, i+1)
			}
			specs = append(specs, spec)
		}
		return specs
	})
}

// Command queues one command. Of the job, only the image, scope, credential and timeout count.
func Command(ctx context.Context, h workflow.Host, source language.Source, job config.Job, command []string, attach *record.Attach, w workflow.Watcher) (record.Run, error) {
	job.Name = fmt.Sprintf("%.24s", strings.Join(strings.Fields(strings.Join(command, " ")), " "))
	runs, err := submit(ctx, h, source, w, func(_ *host.View, cfg config.Config) ([]config.Job, error) {
		if _, known := cfg.Scope(job.Scope); job.Scope != "" && !known {
			return nil, fmt.Errorf("the applied config has no scope %q: declare it, and run sbx apply", job.Scope)
		}
		if _, known := cfg.Credential(job.Credential); job.Credential != "" && !known {
			return nil, fmt.Errorf("the applied config has no credential %q: declare it, and run sbx apply", job.Credential)
		}
		return []config.Job{job}, nil
	}, func(spec record.Spec) []record.Spec {
		spec.Command, spec.Attach = command, attach
		return []record.Spec{spec}
	})
	if err != nil {
		return record.Run{}, err
	}
	return runs[0], nil
}

func submit(ctx context.Context, h workflow.Host, source language.Source, w workflow.Watcher,
	load func(*host.View, config.Config) ([]config.Job, error), runsOf func(record.Spec) []record.Spec,
) ([]record.Run, error) {
	if err := h.RequireRoot(); err != nil {
		return nil, err
	}
	host.RelaxTimers()
	h.AwaitServices(ctx, w)
	unlockHost, err := h.LockHost(ctx, host.Shared, w)
	if err != nil {
		return nil, err
	}
	defer unlockHost()
	v := h.Observe(ctx)
	defer v.Close()
	s, err := h.AppliedSetup(v)
	if err == nil && source.Path != "" { // the audit then fails unless it is the applied one
		s, err = h.Load(v, source, w)
	}
	if err != nil {
		return nil, err
	}
	jobs, err := load(v, s.Resolved)
	if err != nil {
		return nil, err
	}
	if err := s.Admit(v); err != nil {
		return nil, err
	}
	audited := h.Now().UTC()
	unlockImages, err := host.Lock(ctx, h.Root.Join(paths.BakeLock), host.Shared, func() {})
	if err != nil {
		return nil, err
	}
	defer unlockImages()
	var specs []record.Spec
	for _, job := range jobs {
		spec, err := prepareJob(v, s, job)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", job.Name, err)
		}
		for _, note := range spec.Notes {
			fmt.Fprintf(w.Progress(), "%s: %s\n", job.Name, note)
		}
		spec.Audited = audited
		specs = append(specs, runsOf(spec)...)
	}
	if err := h.HoldImages(ctx, specs); err != nil {
		return nil, err
	}
	return enqueue(h, specs)
}

// prepareJob finds now whatever would make a run fail at three in the morning.
func prepareJob(v *host.View, s workflow.Setup, job config.Job) (record.Spec, error) {
	cfg := s.Resolved
	machine, err := host.Machine.Get(v)
	if err != nil {
		return record.Spec{}, err
	}
	pool, err := capacity.Pool.Get(v)
	if err != nil {
		return record.Spec{}, err
	}
	records, err := host.Filesystems.Get(v, paths.Runs)
	if err != nil {
		return record.Spec{}, err
	}
	fitErr := capacity.CheckFits(record.Spec{Job: job}, cfg, machine, pool.Total, config.Size(records.Total))
	_, modelErr := s.AdmitModels(v, job) // what it may call is settled when it starts
	_, secretsErr := secrets.Read(v, job, cfg)
	if err := errors.Join(secretsErr, fitErr, requireSecret(v, cfg, job.Credential), modelErr); err != nil {
		return record.Spec{}, err
	}
	return s.Bake(v.Context(), job, cfg)
}

func requireSecret(v *host.View, cfg config.Config, credential string) error {
	state, err := proxies.Status(v, cfg)
	for _, c := range state.Credentials {
		if c.Name == credential && c.Fingerprint == "" {
			return fmt.Errorf("the credential %s cannot be used: %s", c.Name, cmp.Or(c.Problem, "run sbx credential set"))
		}
	}
	return err
}

// enqueue writes every record before it queues any run, so that a full disk starts none of a batch.
func enqueue(h workflow.Host, specs []record.Spec) (runs []record.Run, err error) {
	discard := func(unqueued []record.Run) {
		for _, run := range unqueued {
			_ = run.Dequeue() // the caller reports the failure that led here
			_ = os.RemoveAll(run.Dir)
		}
	}
	for _, spec := range specs {
		run, err := record.Create(h.Root, spec)
		runs = append(runs, run)
		if err != nil {
			discard(runs)
			return nil, fmt.Errorf("no run was started, since its record cannot be written: %w", err)
		}
	}
	for i, run := range runs {
		if err := run.Enqueue(); err != nil {
			discard(runs[i:])
			return nil, fmt.Errorf("only some runs were queued, as sbx ps shows: %w", err)
		}
	}
	return runs, nil
}
