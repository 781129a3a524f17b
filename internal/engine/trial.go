//go:build linux

package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"sbx/internal/host"
)

// Trial is an edit of a file that services read as they start. It stands only once they have started on it.
type Trial struct {
	Path    string   `json:"path"`
	Existed bool     `json:"existed"`
	Before  []byte   `json:"before"`
	After   []byte   `json:"after"`
	Units   []string `json:"units"`
	// First marks sbx's first edit of the file. Once that is taken back, the undo record has nothing true to say of it.
	First bool `json:"first,omitempty"`
}

// trialsFormat is on disk, since the run that makes the restart may not be the one that made the edit.
var trialsFormat = host.Format[[]Trial]{Name: "list of edits on trial", Version: 1}

func (a *application) beginTrial(v *host.View, change *Change) error {
	if change.Trial == nil {
		return nil
	}
	trials, _, err := trialsFormat.Read(v, a.TrialsPath)
	if err != nil {
		return err
	}
	record, _, err := UndoFormat.Read(v, a.UndoPath)
	if err != nil {
		return err
	}
	trial := *change.Trial
	trial.Units, trial.First = change.Restarts, !slices.ContainsFunc(record, func(u Undo) bool { return u.Path == trial.Path })
	if i := slices.IndexFunc(trials, func(t Trial) bool { return t.Path == trial.Path }); i >= 0 {
		if bytes.Equal(trials[i].After, trial.Before) || bytes.Equal(trials[i].Before, trial.Before) { // no service has started on that one either
			trial.Existed, trial.Before, trial.First = trials[i].Existed, trials[i].Before, trials[i].First
		}
		trials = slices.Delete(trials, i, i+1)
	}
	return trialsFormat.Write(a.TrialsPath, append(trials, trial))
}

// judgeTrials keeps the edits that a stage's restarts bear out, and takes back those that they do not.
func (a *application) judgeTrials(ctx context.Context, stage Stage, failure error) error {
	v := a.Observe(ctx)
	defer v.Close()
	trials, _, err := trialsFormat.Read(v, a.TrialsPath)
	var due, later []Trial
	for _, trial := range trials {
		if slices.ContainsFunc(a.Services, func(s Service) bool { return s.Stage == stage && slices.Contains(trial.Units, s.Unit) }) {
			due = append(due, trial)
		} else {
			later = append(later, trial)
		}
	}
	if err != nil || len(due) == 0 {
		return errors.Join(failure, err)
	}
	if failure == nil {
		// A daemon can come up and still refuse what it was given.
		alone := a.Engine
		alone.Resources = slices.DeleteFunc(slices.Clone(a.Resources), func(r Resource) bool { return r.Stage != stage })
		alone.Services = slices.DeleteFunc(slices.Clone(a.Services), func(s Service) bool { return s.Stage != stage })
		failure = alone.confirmConverged(ctx)
	}
	if failure != nil && ctx.Err() != nil {
		return failure // an interruption says nothing of the edits
	}
	if failure != nil {
		if err := a.takeBack(ctx, stage, due); err != nil {
			return fmt.Errorf("%w\nsbx took back its edit of %s, and that did not help: %w", failure, pathsOf(due), err)
		}
		failure = fmt.Errorf("%w\nsbx took back its edit of %s, and the daemons are up again as they were", failure, pathsOf(due))
	}
	if len(later) == 0 {
		return errors.Join(failure, host.Remove(a.TrialsPath))
	}
	return errors.Join(failure, trialsFormat.Write(a.TrialsPath, later))
}

func pathsOf(trials []Trial) string {
	names := make([]string, len(trials))
	for i, trial := range trials {
		names[i] = trial.Path
	}
	return strings.Join(names, " and ")
}

// takeBack leaves alone a file that someone has edited since.
func (a *application) takeBack(ctx context.Context, stage Stage, trials []Trial) error {
	v := a.Observe(ctx)
	defer v.Close()
	var units []string
	for _, trial := range trials {
		units = append(units, trial.Units...)
	}
	if err := a.oweRestarts(v, units); err != nil {
		return err
	}
	var edited error
	for _, trial := range trials {
		current, err := host.Files.Get(v, trial.Path)
		switch {
		case err != nil || current.Exists == trial.Existed && bytes.Equal(current.Data, trial.Before):
		case !bytes.Equal(current.Data, trial.After):
			edited = fmt.Errorf("%s was left as it is, since someone else has edited it too", trial.Path)
			continue
		case trial.Existed:
			err = host.Rewrite(trial.Path, trial.Before, current)
		default:
			err = host.Remove(trial.Path)
		}
		if err == nil && trial.First {
			err = forgetUndo(a.UndoPath, func(u Undo) bool { return u.Path == trial.Path })
		}
		if err != nil {
			return err
		}
	}
	return errors.Join(edited, a.payRestarts(ctx, stage, false))
}
