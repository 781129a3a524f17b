//go:build linux

package engine

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"sbx/internal/host"
	"sbx/internal/result"
)

var errInjected = errors.New("injected failure")

// fixture is a set of named values for an engine to converge, with one daemon that loads them when it starts.
type fixture struct {
	Engine
	values     map[string]string
	invocation int
	behind     bool // a value that the daemon reads has changed since it started
	containers int
	effects    []string
	failAt     int // the number of the checkpoint that fails, from 1
}

const daemon = "daemon.service"

func newFixture(dir string) *fixture {
	w := &fixture{values: map[string]string{}}
	w.Engine = Engine{
		UndoPath: filepath.Join(dir, "undo.json"), RestartsPath: filepath.Join(dir, "restarts.json"), TrialsPath: filepath.Join(dir, "trials.json"),
		Observe: w.observe, ReloadAndRestart: w.settle,
		Services: []Service{{Unit: daemon, Stage: Daemons, Costs: func(*host.View) ([]result.Cost, error) {
			if w.containers == 0 {
				return nil, nil
			}
			return []result.Cost{{Kind: result.CostInterrupt}}, nil
		}}},
	}
	return w
}

func (w *fixture) configPath() string { return filepath.Join(filepath.Dir(w.UndoPath), "daemon.conf") }

func (w *fixture) observe(context.Context) *host.View {
	v := host.SeededView()
	for _, path := range []string{w.UndoPath, w.RestartsPath, w.TrialsPath, w.configPath()} {
		data, err := os.ReadFile(path)
		host.Files.Seed(v, path, host.File{Exists: !errors.Is(err, fs.ErrNotExist), Data: data, Mode: 0o600, UID: -1, GID: -1}, nil)
	}
	host.Units.Seed(v, daemon, host.Unit{ActiveState: "active", InvocationID: strconv.Itoa(w.invocation)}, nil)
	return v
}

// effect can fail just before it is made, and just after.
func (w *fixture) effect(name string, do func()) error {
	if err := w.checkpoint(); err != nil {
		return err
	}
	do()
	w.effects = append(w.effects, name)
	return w.checkpoint()
}

func (w *fixture) checkpoint() error {
	w.failAt--
	if w.failAt == 0 {
		return errInjected
	}
	return nil
}

func (w *fixture) settle(_ context.Context, restarts []Restart) error {
	if len(restarts) == 0 || restarts[0].Stale != strconv.Itoa(w.invocation) {
		return w.effect("reload", func() {})
	}
	return w.effect("restart", func() { w.invocation, w.behind = w.invocation+1, false })
}

// manage adds a resource that wants its value to be "new". Each option alters the change as it is planned.
func (w *fixture) manage(id string, stage Stage, options ...func(*Change)) {
	w.Resources = append(w.Resources, Resource{ID: id, Stage: stage, Plan: func(*host.View) (*Change, error) {
		change := &Change{Action: result.Update, Undo: []Undo{{Kind: UndoFile, Path: id, Value: []byte(w.values[id])}}}
		change.Differs(id, w.values[id], "new")
		change.Apply = func(context.Context) error {
			return w.effect(id, func() { w.values[id], w.behind = "new", w.behind || len(change.Restarts) > 0 })
		}
		for _, option := range options {
			option(change)
		}
		return change.OrNil(), nil
	}})
}

func restarting(c *Change) { c.Restarts = []string{daemon} }

func (w *fixture) plan() (Plan, error) { return w.Plan(w.observe(context.Background())) }

func (w *fixture) apply() error {
	plan, err := w.plan()
	if err != nil {
		return err
	}
	return w.Apply(context.Background(), plan, io.Discard)
}

func (w *fixture) plannedIDs(t *testing.T) (ids []string) {
	t.Helper()
	plan, err := w.plan()
	if err != nil {
		t.Fatal(err)
	}
	for _, change := range plan.Changes {
		ids = append(ids, change.ID)
	}
	return ids
}
