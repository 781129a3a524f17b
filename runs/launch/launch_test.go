package launch

import (
	"slices"
	"testing"

	"sbx/guest"
	"sbx/internal/config"
	"sbx/internal/paths"
	"sbx/runs/record"
)

func TestAGuestsContainerIsConfinedAndIdle(t *testing.T) {
	got := microVM{companion: "c"}.containerSpec(record.Spec{Host: config.Config{Agents: config.Agents{Memory: config.GiB}}, Command: []string{"workload"}})
	for what, holds := range map[string]bool{
		"run by Kata":                got.Runtime == paths.KataRuntime,
		"under a numeric user":       got.User == "0:0",
		"without MKNOD":              slices.Contains(got.DropCaps, "MKNOD"),
		"on its companion's network": got.Network == "container:c",
		"limited in memory":          got.Memory == int64(config.GiB),
		"idle until it is secured":   slices.Equal(got.Command, guest.Idle.With()),
	} {
		if !holds {
			t.Errorf("it is not %s: %+v", what, got)
		}
	}
}

func TestOnlyAProbeIsUnconfinedInItsGuest(t *testing.T) {
	if job := (microVM{}).containerSpec(record.Spec{VMAccepted: []string{record.NoVMM}, EscapeTask: true, Attach: &record.Attach{}}); len(job.AddCaps) > 0 || job.NoSeccomp {
		t.Errorf("a job has %+v", job)
	}
	if probe := (microVM{}).containerSpec(record.Spec{Probe: true}); !slices.Equal(probe.AddCaps, []string{"ALL"}) || len(probe.DropCaps) > 0 || !probe.NoSeccomp {
		t.Errorf("a probe has %+v", probe)
	}
}
