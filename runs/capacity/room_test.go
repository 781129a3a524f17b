package capacity

import (
	"strings"
	"testing"

	"sbx/internal/config"
	"sbx/runs/record"
)

// smallGuests gives each guest 2 GiB of memory and 10 GiB of the pool.
func smallGuests() config.Config {
	return config.Config{
		Kata: config.Kata{Memory: config.GiB}, Agents: config.Agents{Concurrent: 2, Memory: config.GiB},
		Storage: config.Storage{Size: 100 * config.GiB, ContainerDisk: 10 * config.GiB},
	}
}

func withTargets(n int) record.Spec {
	return record.Spec{Job: config.Job{Targets: make([]config.Target, n)}}
}

func TestARunWaitsForWhateverEarlierOnesReserved(t *testing.T) {
	const memory, pool = 6 * config.GiB, 30 * config.GiB // for three guests
	records := 2 * record.ReserveSize(smallGuests())
	for want, room := range map[string]Room{
		"":                  {places: 2, memory: memory, pool: pool, records: records},
		"agents.concurrent": {places: 1, memory: memory, pool: pool, records: records},
		"of memory":         {places: 2, memory: memory - 1, pool: pool, records: records},
		"of the pool":       {places: 2, memory: memory, pool: pool - 1, records: records},
		"of the disk":       {places: 2, memory: memory, pool: pool, records: records - 1},
		"that holds":        {places: 2, memory: memory, pool: pool, records: records + pool - 1, poolWithRecords: true},
	} {
		room.cfg = smallGuests()
		if lack := room.Lacks(withTargets(1)); lack != "" {
			t.Errorf("the first run waits: %s", lack)
		}
		room.Reserve(withTargets(1))
		if lack := room.Lacks(withTargets(0)); !strings.Contains(lack, want) || (lack == "") != (want == "") {
			t.Errorf("got %q, want %q", lack, want)
		}
	}
}

func TestARunThatNoIdleHostCouldHoldIsRefused(t *testing.T) {
	for _, c := range []struct {
		targets int
		memory  config.Size
		want    string
	}{
		{2, 8 * config.GiB, ""},
		{3, 8 * config.GiB, "of memory"}, // the host needs some for itself
		{8, 64 * config.GiB, ""},
		{9, 64 * config.GiB, "of the pool"}, // so do the images
	} {
		err := CheckFits(withTargets(c.targets), smallGuests(), config.Machine{Memory: c.memory}, 100*config.GiB, 2*config.GiB)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestADiskTooSmallForAnyRecordIsNamed(t *testing.T) {
	err := CheckFits(record.Spec{}, smallGuests(), config.Machine{Memory: 8 * config.GiB}, 100*config.GiB, config.GiB)
	if err == nil || !strings.Contains(err.Error(), "lower runs.max_out") {
		t.Errorf("got %v", err)
	}
}
