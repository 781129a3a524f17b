package workflowtest

import (
	"context"
	"errors"
	"strings"

	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/testkit"
	"sbx/runs/record"
)

// unit notes what is asked of a run, and moves its record on as the real one would.
type unit struct {
	record.Run
	h *Host
}

func (u unit) did(verb string) {
	spec, _ := u.Spec() // one that cannot be read has no name
	u.h.did(strings.TrimSpace(verb + " " + spec.Name))
}

func (u unit) Start(context.Context, config.Config, []string, []string) error {
	u.did("start")
	return record.LaunchFormat.Write(u.Path(record.LaunchFile), record.Launch{})
}

func (u unit) end(verb string, ending record.Result) error {
	if u.State() == record.Ended {
		return nil
	}
	u.did(verb)
	return errors.Join(record.ResultFormat.Write(u.Path(record.ResultFile), ending), u.Dequeue())
}

func (u unit) Stop(_ context.Context, why string) error {
	return u.end("abort", record.Result{Reason: record.Stopped, Detail: why})
}

func (u unit) StopForPerson(_ context.Context, how string) error {
	return u.end("stop", record.Result{Reason: record.Stopped, Detail: how, ByPerson: true})
}

func (u unit) StopForBreach(_ context.Context, found string) error {
	return u.end("cut off", record.Result{Reason: record.BoundaryOpen, Detail: found})
}

func (u unit) Drop(context.Context, error) error {
	return u.end("drop", record.Result{Reason: record.LaunchFailed})
}

func (u unit) Rescue(context.Context) error {
	return u.end("rescue", record.Result{Reason: record.Lost})
}

// Supervised is false, as after a power cut.
func (unit) Supervised(*host.View) (bool, error) { return false, nil }

// Queue adds a command to the queue, with no admission.
func (h *Host) Queue(spec record.Spec) record.Run {
	spec.Command = []string{"true"}
	run, err := record.Create(h.Root, spec)
	testkit.Must(h.t, err)
	testkit.Must(h.t, run.Enqueue())
	return run
}

// Live adds a run whose guest is up.
func (h *Host) Live(spec record.Spec) record.Run {
	run := h.Queue(spec)
	testkit.Must(h.t, h.UnitOf(run).Start(h.t.Context(), config.Config{}, nil, nil))
	h.Effects()
	return run
}

// Admits gives the reason for which the host would refuse a run, or nil.
func (h *Host) Admits() error {
	v := h.Observe(h.t.Context())
	defer v.Close()
	return h.CheckAdmission(v)
}
