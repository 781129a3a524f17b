package sandbox

import (
	"context"
	"errors"
	"os"
	"time"

	"sbx/internal/host"
)

// conclude finds why the run ended, and brings what it made safely onto the host's disk.
func (r Run) conclude(ctx context.Context) Result {
	result, noted, _ := resultFormat.ReadNow(r.Path(endingFile))
	if !noted {
		result = unannounced(os.Getenv("SERVICE_RESULT"))
		_ = r.noteEnding(result) // for whoever looks meanwhile
	}
	if result.Out != nil || result.OutProblem != "" {
		return result // an earlier try got this far
	}
	result.Agent, _, _ = progressFormat.ReadNow(r.Path(progressFile))
	result.ProxyDenials = r.proxyDenials()
	result = r.withCalls(result)
	if !r.has(launchFile) {
		return result
	}
	failures := r.gather(ctx, &result)
	if err := host.SyncTree(r.Dir); err != nil {
		failures = append(failures, "the record did not reach the disk: "+err.Error())
	}
	result = result.withLosses(append(r.notedLosses(), failures...))
	_ = keep(r, resultFormat, endingFile, result) // in case this try gets no further
	return result
}

// gather takes from the guest all that outlasts it.
func (r Run) gather(ctx context.Context, result *Result) (losses []string) {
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
	if err := r.checkDisks(ctx, launch); err != nil && !r.has(lossesFile) {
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

// unannounced is the ending of a run whose supervisor gave none, from what systemd says of its unit.
func unannounced(serviceResult string) Result {
	result := Result{Reason: Lost, Detail: "its supervisor died (" + serviceResult + ")", Ended: time.Now().UTC()}
	switch serviceResult {
	case "success":
		result.Reason, result.Detail = Stopped, "systemd stopped its unit, as it does at shutdown"
	case "timeout":
		result.Reason, result.Detail = TimedOut, "systemd ended it"
	case "":
		result.Detail = "the host went down, or its unit was killed"
	}
	return result
}
