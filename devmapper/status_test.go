package devmapper

import (
	"strings"
	"testing"

	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
)

const healthyStatus = "0 410/16384 16384/163840 - rw discard_passdown error_if_no_space - 1024"

func TestUsage(t *testing.T) {
	if got, err := parseUsage(healthyStatus); err != nil || got != (Usage{config.GiB, 10 * config.GiB, 2, "rw", 0}) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestAFullPoolIsNotBroken(t *testing.T) {
	for mode, want := range map[string]bool{"rw": false, "out_of_data_space": false, "ro": true, "needs_check": true} {
		if (Usage{Mode: mode}).Broken() != want {
			t.Errorf("%s: want %t", mode, want)
		}
	}
}

func poolWith(status target, freeBeneath config.Size) *host.View {
	v := host.SeededView()
	recordedLocation.Seed(v, location{}, nil)
	targets.Seed(v, query{paths.PoolName, queryStatus}, status, nil)
	host.Stats.Seed(v, paths.PoolData, host.Stat{Size: int64(poolSize), Allocated: int64(config.GiB)}, nil)
	host.Filesystems.Seed(v, paths.PoolDir, host.Filesystem{Free: int64(freeBeneath)}, nil)
	return v
}

func TestThePoolHasNoMoreRoomThanTheFilesystemBeneath(t *testing.T) {
	usage, err := ReadUsage(poolWith(target{Type: "thin-pool", Params: healthyStatus}, 2*config.GiB))
	if err != nil || usage.Free() != 2*config.GiB || usage.Health().Status != result.Warn {
		t.Errorf("got %+v, %v", usage, err)
	}
}

func TestHealth(t *testing.T) {
	with := func(old, replacement string) target {
		return target{Type: "thin-pool", Params: strings.Replace(healthyStatus, old, replacement, 1)}
	}
	for status, want := range map[target]result.Status{
		with("", ""):                          result.Pass,
		with("16384/163840", "131073/163840"): result.Warn,
		with("410/", "14000/"):                result.Warn,
		with("rw", "ro"):                      result.Fail,
		with("rw", "out_of_data_space"):       result.Fail,
		with("- 1024", "needs_check 1024"):    result.Fail,
		with(healthyStatus, "Fail"):           result.Untested,
		with("410/16384", "0/0"):              result.Untested,
		{}:                                    result.Untested,
	} {
		if got := judge(t, poolWith(status, poolSize), "pool.health"); got.Status != want {
			t.Errorf("%q: got %+v, want %s", status.Params, got, want)
		}
	}
}

func FuzzOnlyAWritablePoolIsHealthy(f *testing.F) {
	f.Add(healthyStatus)
	f.Add("7 1/1 4294967295/4294967295 12 ro ignore_discard queue_if_no_space needs_check 1")
	f.Fuzz(func(t *testing.T, status string) {
		usage, err := parseUsage(status)
		if err == nil && (usage.Total <= 0 || usage.Used < 0 || usage.MetadataPercent < 0) {
			t.Errorf("got %+v", usage)
		}
		if usage.Health().Status.Acceptable() && (err != nil || !strings.Contains(status, "rw") || strings.Contains(status, "needs_check")) {
			t.Errorf("%+v is healthy, with %v", usage, err)
		}
	})
}
