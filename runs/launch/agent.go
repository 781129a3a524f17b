package launch

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"sbx/internal/config"
	"sbx/internal/docker"
	"sbx/runs/harness"
	"sbx/runs/harness/claude"
	"sbx/runs/record"
)

// runAgent runs the harness on the run's prompt, and ends the run from outside when it passes a limit.
func (s *supervisor) runAgent(ctx context.Context, end context.CancelCauseFunc) error {
	job := s.spec.Job
	scope, _ := s.spec.Host.Scope(job.Scope)
	command, prompt, env := HarnessOf(job).Invocation(job, job.Prompts[0], harness.Facts{Allow: scope.Allow, Targets: s.reachable()})
	if s.spec.EscapeTask {
		prompt = job.Prompts[0]
	}

	var transcript harness.Reader
	transcript = HarnessOf(job).NewTranscript(func(event harness.Event) {
		s.recorder.Add(event.Kind, event.Text)
		if err := checkProgress(transcript.Progress(), job); err != nil {
			end(err)
		}
	})
	stdout, err := s.recorder.Stream(record.TranscriptFile, record.MaxOutput, transcript)
	if err != nil {
		return err
	}
	var saved harness.Progress
	stopSaving := everySecond(ctx, func() {
		progress := transcript.Progress()
		save := func() error { return record.ProgressFormat.Write(s.Path(record.ProgressFile), progress) }
		if progress != saved && s.recorder.MakeRoom.Retry(save) == nil {
			saved = progress
		}
	})
	code, err := s.runWorkload(ctx, command, env, docker.Streams{Stdin: strings.NewReader(prompt), Stdout: stdout})
	transcript.Flush()
	stopSaving()
	if err != nil {
		return err
	}
	return ending{agentResult(transcript.Progress(), code, job)}
}

// checkProgress returns an ending if the agent has passed its limit, or is not working as it was told to.
func checkProgress(progress harness.Progress, job config.Job) error {
	if progress.Turns > job.MaxTurns {
		return endedBy(record.OutOfTurns, "it went past its limit of %d", job.MaxTurns)
	}
	if err := HarnessOf(job).Check(progress); err != nil {
		return endedBy(record.AgentFailed, "%v", err)
	}
	return nil
}

func agentResult(progress harness.Progress, code int, job config.Job) record.Result {
	result := record.Result{Reason: record.AgentFailed, ExitCode: &code}
	switch {
	case progress.RanOutOfTurns():
		result.Reason, result.Detail = record.OutOfTurns, fmt.Sprintf("it reached its limit of %d", job.MaxTurns)
	case !progress.Finished:
		result.Detail = fmt.Sprintf("%s exited with code %d and gave no result; see sbx logs", HarnessOf(job).Program(), code)
	case progress.Refused:
		result.Reason, result.Detail = record.Refused, fmt.Sprintf("%.300s", strings.TrimPrefix(progress.Answer, "API Error: "))
	case progress.IsError:
		result.Detail = fmt.Sprintf("%.300s", cmp.Or(progress.Answer, progress.Subtype))
	default:
		result.Reason = record.Exited
	}
	return result
}

// HarnessOf gives the harness that runs a job's prompts. A second one is chosen here.
func HarnessOf(config.Job) harness.Harness { return claude.Code{} }
