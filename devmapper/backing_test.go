package devmapper

import (
	"io/fs"
	"testing"

	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
)

func TestThePoolNeedsRoomAndPrivacyBeneathIt(t *testing.T) {
	sparse, roomy := host.Stat{Exists: true, Mode: 0o600, Size: int64(poolSize)}, host.Filesystem{Free: int64(minFreeSpace)}
	for name, c := range map[string]struct {
		data host.Stat
		disk host.Filesystem
		want result.Status
	}{
		"just enough":     {sparse, roomy, result.Pass},
		"copy-on-write":   {sparse, roomy, result.Warn},
		"full":            {sparse, host.Filesystem{Free: roomy.Free - 1}, result.Fail},
		"fully allocated": {host.Stat{Exists: true, Size: 9, Allocated: 9}, host.Filesystem{}, result.Pass},
		"read-only":       {sparse, host.Filesystem{Free: roomy.Free, ReadOnly: true}, result.Fail},
		"readable":        {host.Stat{Exists: true, Mode: 0o640}, roomy, result.Fail},
		"a user's":        {host.Stat{Exists: true, UID: 5}, roomy, result.Fail},
		"missing":         {host.Stat{}, roomy, result.Fail},
	} {
		v := host.SeededView()
		recordedLocation.Seed(v, location{}, nil)
		host.Filesystems.Seed(v, paths.PoolDir, c.disk, nil)
		host.Stats.Seed(v, paths.PoolData, c.data, nil)
		host.Stats.Seed(v, paths.PoolMetadata, host.Stat{Exists: true}, nil)
		copiesOnWrite.Seed(v, paths.PoolData, false, nil)
		copiesOnWrite.Seed(v, paths.PoolMetadata, name == "copy-on-write", nil)
		if got := judge(t, v, "pool.backing"); got.Status != c.want {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestAPoolsDeviceIsClosedToOtherUsers(t *testing.T) {
	for mode, want := range map[fs.FileMode]result.Status{0o660: result.Pass, 0o664: result.Fail} {
		v := host.SeededView()
		recordedLocation.Seed(v, location{Device: "/dev/disk/by-id/x"}, nil)
		host.Stats.Seed(v, "/dev/disk/by-id/x", host.Stat{Exists: true, Mode: 0o777, Link: "../../sdb"}, nil)
		host.Stats.Seed(v, "/dev/sdb", host.Stat{Exists: true, Mode: mode}, nil)
		if got := judge(t, v, "pool.backing"); got.Status != want {
			t.Errorf("%o: got %+v", mode, got)
		}
	}
}
