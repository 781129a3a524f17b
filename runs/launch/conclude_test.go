package launch

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"sbx/internal/config"
	"sbx/internal/paths"
	"sbx/internal/testkit"
	"sbx/runs/record"
)

func TestARunThatNeverHadAGuestEndsWithItsFirstReason(t *testing.T) {
	run := newUnit(t, record.Spec{})
	testkit.Must(t, run.RecordEnding(record.Result{Reason: record.LaunchFailed, Detail: "no boot"}))
	t.Setenv("SERVICE_RESULT", "timeout")
	testkit.Equal(t, "the result", run.conclude(t.Context()).String(), "launch failed: no boot")
}

func TestARunWhoseOutCannotBeCollectedHasLostItsResults(t *testing.T) {
	for want, spoil := range map[string]func(Unit){
		"is damaged": func(run Unit) { testkit.Append(t, run.Path(record.LaunchFile), "{") },
		"cut off":    func(run Unit) { testkit.Append(t, run.Path(outFolder+"/half"), "x") },
	} {
		run := newUnit(t, record.Spec{})
		testkit.Must(t, record.LaunchFormat.Write(run.Path(record.LaunchFile), record.Launch{}))
		testkit.Must(t, run.RecordEnding(record.Result{Reason: record.Exited, ExitCode: new(0)}))
		spoil(run)
		first := run.conclude(t.Context())
		testkit.Equal(t, "the reason", first.Reason, record.ResultsLost)
		testkit.Fails(t, errors.New(first.OutProblem), want)
		testkit.Equal(t, "a second try", run.conclude(t.Context()).String(), first.String())
	}
}

func TestARunWithAnUnusableSecretFailsBeforeAnyGuestIsStarted(t *testing.T) {
	run := newUnit(t, record.Spec{Job: config.Job{Secrets: map[string]string{"TOKEN": t.TempDir() + "/gone"}}})
	testkit.Append(t, run.Path(record.StartedFile), "")
	testkit.Must(t, run.Supervise(t.Context()))
	ending := run.conclude(t.Context())
	testkit.Equal(t, "the reason", ending.Reason, record.LaunchFailed)
	testkit.Fails(t, errors.New(ending.Detail), "the secret TOKEN")
	testkit.Equal(t, "a container was made", run.Has(record.ContainersFile), false)
}

func TestSystemdEndsARunThatItsSupervisorDoesNotAndAlwaysClearsIt(t *testing.T) {
	run, spec := newUnit(t, record.Spec{}), record.Spec{Job: config.Job{Timeout: time.Hour}}
	properties := map[string]string{}
	for _, p := range run.unitProperties(spec) {
		properties[p.Name] = fmt.Sprint(p.Value.Value())
	}
	testkit.Equal(t, "the limit", properties["RuntimeMaxUSec"], fmt.Sprint((time.Hour + launchTimeout).Microseconds()))
	testkit.Equal(t, "the stop step clears it", strings.Contains(properties["ExecStopPost"], ClearCommand+" "+run.ID), true)
	testkit.Equal(t, "it ends before Docker does", strings.Contains(properties["After"], paths.DockerUnit), true)
}

func TestWhatAGuestSaysOfAFailureIsBounded(t *testing.T) {
	var stderr Stderr
	testkit.WriteInPieces(&stderr, "Error: "+strings.Repeat("x", 5000), []byte{3, 9})
	got := stderr.asError(2).Error()
	testkit.Equal(t, "the error", got, "the guest says (code 2): "+strings.Repeat("x", 493))
}

func TestNoCredentialIsCopiedIntoAGuest(t *testing.T) {
	run, folder := newUnit(t, record.Spec{}), t.TempDir()
	testkit.Must(t, record.LaunchFormat.Write(run.Path(record.LaunchFile), record.Launch{}))
	testkit.Append(t, folder+"/.ssh/config", "Host *\n")
	testkit.Fails(t, run.CopyIn(t.Context(), folder, "/src"), ".ssh")
}
