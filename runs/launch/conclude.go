package launch

import (
	"context"
	"errors"
	"os"
	"time"

	"sbx/internal/host"
	"sbx/runs/record"
)

// conclude finds why the run ended, and brings what it made safely onto the host's disk.
func (r Unit) conclude(ctx context.Context) record.Result {
	result, noted, _ := record.ResultFormat.ReadNow(r.Path(record.EndingFile))
	if !noted {
		result = endingFromSystemd(os.Getenv("SERVICE_RESULT"))
		_ = r.RecordEnding(result) // for whoever looks meanwhile
	}
	if result.Out != nil || result.OutProblem != "" {
		return result // an earlier try got this far
	}
	result.Agent, _, _ = record.ProgressFormat.ReadNow(r.Path(record.ProgressFile))
	result.ProxyDenials = r.ProxyDenials()
	result = r.WithCalls(result)
	if !r.Has(record.LaunchFile) {
		return result
	}
	failures := r.gather(ctx, &result)
	if err := host.SyncTree(r.Dir); err != nil {
		failures = append(failures, "the record did not reach the disk: "+err.Error())
	}
	result = result.WithLosses(append(r.RecordedLosses(), failures...))
	_ = record.WriteFile(r.Run, record.ResultFormat, record.EndingFile, result) // in case this try gets no further
	return result
}

// gather takes from the guest all that outlasts it.
func (r Unit) gather(ctx context.Context, result *record.Result) (losses []string) {
	spec, errSpec := r.Spec()
	launch, _, errLaunch := r.Launch()
	err := errors.Join(errSpec, errLaunch)
	if err != nil {
		result.OutProblem = err.Error()
		return nil
	}
	if result.Out, err = r.collect(ctx, spec, launch); err != nil {
		result.OutProblem = err.Error()
	}
	if err := r.checkDisks(ctx, launch); err != nil && !r.Has(record.LossesFile) {
		losses = append(losses, err.Error())
	}
	if !spec.Saves(*result) {
		return losses
	}
	if err := r.save(ctx, spec, launch); err != nil {
		return append(losses, "the image "+spec.Attach.Save+" was not saved: "+err.Error())
	}
	result.Saved = spec.Attach.Save
	return losses
}

// endingFromSystemd is the ending of a run whose supervisor gave none, from what systemd says of its unit.
func endingFromSystemd(serviceResult string) record.Result {
	result := record.Result{Reason: record.Lost, Detail: "its supervisor died (" + serviceResult + ")", Ended: time.Now().UTC()}
	switch serviceResult {
	case "success":
		result.Reason, result.Detail = record.Stopped, "systemd stopped its unit, as it does at shutdown"
	case "timeout":
		result.Reason, result.Detail = record.TimedOut, "systemd ended it"
	case "":
		result.Detail = "the host went down, or its unit was killed"
	}
	return result
}
