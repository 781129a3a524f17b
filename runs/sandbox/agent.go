package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"sbx/internal/docker"
	"sbx/runs/harness/claude"
)

// runAgent runs Claude Code on the run's prompt, and ends the run from outside when it passes a limit.
func (s *supervisor) runAgent(ctx context.Context, end context.CancelCauseFunc) error {
	job := s.spec.Job
	scope, _ := s.spec.Host.Scope(job.Scope)
	command, prompt, env := claude.Invocation(job, job.Prompts[0], claude.Facts{Allow: scope.Allow, Targets: s.reachable()})
	if s.spec.EscapeTask {
		prompt = job.Prompts[0]
	}

	var transcript *claude.Transcript
	transcript = claude.NewTranscript(func(event claude.Event) {
		s.recorder.note(event.Kind, event.Text)
		if err := breach(transcript.Progress(), job.MaxTurns); err != nil {
			end(err)
		}
	})
	stdout, err := s.recorder.stream(TranscriptFile, maxOutput, transcript)
	if err != nil {
		return err
	}
	var saved claude.Progress
	stopSaving := everySecond(ctx, func() {
		progress := transcript.Progress()
		save := func() error { return progressFormat.Write(s.Path(progressFile), progress) }
		if progress != saved && s.recorder.makeRoom.Retry(save) == nil {
			saved = progress
		}
	})
	code, err := s.runWorkload(ctx, command, env, docker.Streams{Stdin: strings.NewReader(prompt), Stdout: stdout})
	transcript.Flush()
	stopSaving()
	if err != nil {
		return err
	}
	return ending{agentResult(transcript.Progress(), code, job.MaxTurns)}
}

func breach(progress claude.Progress, maxTurns int) error {
	switch mode := progress.PermissionMode; {
	case progress.Turns > maxTurns:
		return endedBy(OutOfTurns, "it went past its limit of %d", maxTurns)
	case mode != "" && mode != "auto":
		return endedBy(AgentFailed, "Claude Code started in %s mode, and not in auto mode: use a model and a version that have it", mode)
	}
	return nil
}

func agentResult(progress claude.Progress, code, maxTurns int) Result {
	result := Result{Reason: AgentFailed, ExitCode: &code}
	switch {
	case progress.Subtype == "error_max_turns":
		result.Reason, result.Detail = OutOfTurns, fmt.Sprintf("it reached its limit of %d", maxTurns)
	case !progress.Finished:
		result.Detail = fmt.Sprintf("%s exited with code %d and gave no result; see sbx logs", claude.Program, code)
	case progress.Refused:
		result.Reason, result.Detail = Refused, fmt.Sprintf("%.300s", strings.TrimPrefix(progress.Answer, "API Error: "))
	case progress.IsError:
		result.Detail = fmt.Sprintf("%.300s", cmp.Or(progress.Answer, progress.Subtype))
	default:
		result.Reason = Exited
	}
	return result
}
