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

// Trial is a provisional edit of a file that services read at start-up. It is kept once they have started with it, and rolled back if they cannot.
type Trial struct {
	Path    string   `json:"path"`
	Existed bool     `json:"existed"`
	Before  []byte   `json:"before"`
	After   []byte   `json:"after"`
	Units   []string `json:"units"`
	// First marks sbx's first edit of the file. Rolling that back also removes the file's entries from the undo record.
	First bool `json:"first,omitempty"`
}

// trialsFormat stores the open trials, because after a crash a later apply makes the restart.
var trialsFormat = host.Format[[]Trial]{Name: "list of edits on trial", Version: 1}

// beginTrial stores a change's trial, in place of any earlier one of the same file.
func (a *applier) beginTrial(v *host.View, change *Change) error {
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
	trial.Units = change.Restarts
	trial.First = !slices.ContainsFunc(record, func(u Undo) bool { return u.Path == trial.Path })
	if i := slices.IndexFunc(trials, func(t Trial) bool { return t.Path == trial.Path }); i >= 0 {
		// No service has started with the earlier edit either, so a rollback has to go back to before it.
		if bytes.Equal(trials[i].After, trial.Before) || bytes.Equal(trials[i].Before, trial.Before) {
			trial.Existed, trial.Before, trial.First = trials[i].Existed, trials[i].Before, trials[i].First
		}
		trials = slices.Delete(trials, i, i+1)
	}
	return trialsFormat.Write(a.TrialsPath, append(trials, trial))
}

// finishTrials ends the trials of a stage, given the error of its restarts. It keeps the edits if the restarts worked and the
// stage has converged, and otherwise rolls them back. It returns the failure, with what was done about it.
func (a *applier) finishTrials(ctx context.Context, stage Stage, failure error) error {
	v := a.Observe(ctx)
	defer v.Close()
	trials, _, err := trialsFormat.Read(v, a.TrialsPath)
	if err != nil {
		return errors.Join(failure, err)
	}
	var due, later []Trial
	for _, trial := range trials {
		if slices.ContainsFunc(a.Services, func(s Service) bool { return s.Stage == stage && slices.Contains(trial.Units, s.Unit) }) {
			due = append(due, trial)
		} else {
			later = append(later, trial)
		}
	}
	if len(due) == 0 {
		return failure
	}
	if failure == nil {
		// A daemon can start and still ignore the edit, so check this stage's resources again.
		stageOnly := a.Engine
		stageOnly.Resources = slices.DeleteFunc(slices.Clone(a.Resources), func(r Resource) bool { return r.Stage != stage })
		stageOnly.Services = slices.DeleteFunc(slices.Clone(a.Services), func(s Service) bool { return s.Stage != stage })
		failure = stageOnly.confirmConverged(ctx)
	}
	if failure != nil && ctx.Err() != nil {
		// An interruption does not show that the edits are bad, so the trials stay open.
		return failure
	}
	if failure != nil {
		if err := a.rollBack(ctx, stage, due); err != nil {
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

// rollBack restores the files of the trials and restarts their services. It leaves a file that someone else has edited since, and reports that as an error.
func (a *applier) rollBack(ctx context.Context, stage Stage, trials []Trial) error {
	v := a.Observe(ctx)
	defer v.Close()
	var units []string
	for _, trial := range trials {
		units = append(units, trial.Units...)
	}
	if err := a.recordRestarts(v, units); err != nil {
		return err
	}
	var edited error
	for _, trial := range trials {
		current, err := host.Files.Get(v, trial.Path)
		if err != nil {
			return err
		}
		switch {
		case current.Exists == trial.Existed && bytes.Equal(current.Data, trial.Before):
			// The file is restored already.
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
	return errors.Join(edited, a.runRestarts(ctx, stage, false))
}
