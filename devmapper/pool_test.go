package devmapper

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sbx/internal/config"
	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
)

const poolSize = 10 * config.GiB

func judge(t *testing.T, v *host.View, id string) result.Finding {
	t.Helper()
	for _, control := range Domain(config.Config{}).Controls {
		if control.ID == id {
			return control.Judge(v).Finding
		}
	}
	t.Fatalf("there is no control %s", id)
	return result.Finding{}
}

// expectPlan compares a change's fields, costs and restarts, or looks for the words after "error: " in the error.
func expectPlan(t *testing.T, name string, resource engine.Resource, v *host.View, want string) {
	t.Helper()
	change, err := resource.Plan(v)
	if words, fails := strings.CutPrefix(want, "error: "); err != nil {
		if !fails || !strings.Contains(err.Error(), words) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
		return
	}
	var parts []string
	if change != nil {
		for _, field := range change.Fields {
			parts = append(parts, field.Name)
		}
		for _, cost := range change.Costs {
			parts = append(parts, string(cost.Kind)+" "+cost.Detail)
		}
		parts = append(parts, change.Restarts...)
	}
	if got := strings.Join(parts, "; "); got != want {
		t.Errorf("%s: got %q, want %q", name, got, want)
	}
}

func TestPoolDecisions(t *testing.T) {
	type pool struct {
		table           target
		data            host.Stat
		used, formatted bool
		want            config.Size
	}
	for name, c := range map[string]struct {
		alter func(*pool)
		want  string
	}{
		"converged":        {func(*pool) {}, ""},
		"fresh host":       {func(p *pool) { *p = pool{want: poolSize} }, paths.PoolData + "; state"},
		"down":             {func(p *pool) { p.table = target{} }, "state"},
		"made by half":     {func(p *pool) { p.table = target{Type: noTable} }, "state"},
		"suspended":        {func(p *pool) { p.table.Suspended = true }, "state"},
		"zeroing off":      {func(p *pool) { p.table.Params = "7:0 7:1 128 0 2 skip_block_zeroing error_if_no_space" }, "options"},
		"queues when full": {func(p *pool) { p.table.Params = "7:0 7:1 128 0 0" }, "options"},
		"grows":            {func(p *pool) { p.want *= 2 }, "size"},
		"grows a little": {func(p *pool) {
			p.table.Sectors, p.want = uint64((100*config.GiB+config.MiB)/sectorSize), 100*config.GiB+2*config.MiB
		}, "size"},
		"growth cut short": {func(p *pool) { p.table.Sectors /= 2 }, "size"},
		"shrinks":          {func(p *pool) { p.want /= 2 }, "error: cannot shrink"},
		"metadata blank":   {func(p *pool) { p.table, p.formatted = target{}, false }, "error: never formats"},
		"data lost":        {func(p *pool) { p.table, p.data = target{}, host.Stat{} }, "error: never formats"},
		"other files":      {func(p *pool) { p.table.Params = "7:0 7:2 128 0 1 error_if_no_space" }, "error: not the thin pool that sbx made"},
		"other target":     {func(p *pool) { p.table.Type = "linear" }, "error: not the thin pool that sbx made"},
	} {
		p := pool{
			target{Sectors: uint64(poolSize / sectorSize), Type: "thin-pool", Params: "7:0 7:1 128 0 1 error_if_no_space"},
			host.Stat{Exists: true, Size: int64(poolSize), Stamp: host.Stamp{Inode: 1}}, true, true, poolSize,
		}
		c.alter(&p)
		v := host.SeededView()
		recordedLocation.Seed(v, location{}, nil)
		targets.Seed(v, query{paths.PoolName, queryTable}, p.table, nil)
		formatted.Seed(v, p.formatted, nil)
		host.Stats.Seed(v, paths.PoolData, p.data, nil)
		host.Stats.Seed(v, paths.PoolMetadata, host.Stat{Exists: true, Stamp: host.Stamp{Inode: 2}}, nil)
		host.Stats.Seed(v, "/other", host.Stat{Exists: true, Stamp: host.Stamp{Inode: 3}}, nil)
		host.Stats.Seed(v, paths.PoolDatabase, host.Stat{Exists: p.used}, nil)
		for device, path := range map[string]string{"7:0": paths.PoolMetadata, "7:1": paths.PoolData, "7:2": "/other"} {
			host.Files.Seed(v, "/sys/dev/block/"+device+"/loop/backing_file", host.File{Exists: true, Data: []byte(path + "\n")}, nil)
		}
		expectPlan(t, name, poolResource(config.Storage{Size: p.want}), v, c.want)
	}
}

func TestAPoolIsNeverMoved(t *testing.T) {
	device, group := config.Storage{Device: "/dev/x"}, config.Storage{VolumeGroup: "vg"}
	for _, c := range []struct {
		recorded location
		want     config.Storage
	}{{location{}, device}, {location{}, group}, {location{Device: "/dev/x"}, config.Storage{}}, {location{VolumeGroup: "other"}, group}} {
		v := host.SeededView()
		recordedLocation.Seed(v, c.recorded, nil)
		host.Stats.Seed(v, paths.PoolData, host.Stat{Exists: c.recorded == location{}}, nil)
		host.Stats.Seed(v, paths.PoolDatabase, host.Stat{}, nil)
		expectPlan(t, "move", poolResource(c.want), v, "error: does not move a pool")
	}
}

func TestDestroyRemovesThePoolWhereItWasRecorded(t *testing.T) {
	for want, recorded := range map[string]location{"in " + paths.PoolDir: {}, "on /dev/sdb": {Device: "/dev/sdb"}, "in the volume group vg": {VolumeGroup: "vg"}} {
		v := host.SeededView()
		recordedLocation.Seed(v, recorded, nil)
		groups.Seed(v, "vg", volumeGroup{}, nil)
		for _, path := range poolFiles {
			host.Stats.Seed(v, path, host.Stat{}, nil)
		}
		teardown := poolResource(config.Storage{Device: "/dev/another"}).Teardown
		if change, err := teardown(v); change != nil || err != nil {
			t.Errorf("with no pool: got %+v, %v", change, err)
		}
		host.Stats.Seed(v, paths.PoolDatabase, host.Stat{Exists: true}, nil)
		if change, err := teardown(v); err != nil || change.Action != result.Delete || !slices.Equal(change.Fields, []result.Field{{Name: "pool", Old: want}}) {
			t.Errorf("%s: got %+v, %v", want, change, err)
		}
	}
}

func TestAPoolThatCannotBeReadIsNotTakenForAbsent(t *testing.T) {
	for name, deny := range map[string]func(*host.View){
		"location": func(v *host.View) { recordedLocation.Seed(v, location{}, os.ErrPermission) },
		"data":     func(v *host.View) { host.Stats.Seed(v, paths.PoolData, host.Stat{}, os.ErrPermission) },
		"database": func(v *host.View) { host.Stats.Seed(v, paths.PoolDatabase, host.Stat{}, os.ErrPermission) },
		"table":    func(v *host.View) { targets.Seed(v, query{paths.PoolName, queryTable}, target{}, os.ErrPermission) },
	} {
		v := host.SeededView()
		recordedLocation.Seed(v, location{}, nil)
		targets.Seed(v, query{paths.PoolName, queryTable}, target{}, nil)
		for _, path := range poolFiles {
			host.Stats.Seed(v, path, host.Stat{}, nil)
		}
		deny(v)
		expectPlan(t, name, poolResource(config.Storage{Size: poolSize}), v, "error: permission denied")
		if name != "table" {
			expectPlan(t, name+", to destroy", engine.Resource{Plan: planRemovePool}, v, "error: permission denied")
		}
	}
}

func TestTheUdevRuleNamesThePoolsDevices(t *testing.T) {
	v := host.SeededView()
	host.Files.Seed(v, paths.UdevRule, host.File{}, nil)
	host.Stats.Seed(v, filepath.Dir(paths.UdevRule), host.Stat{Exists: true}, nil)
	change, err := udevResource(poolName(config.Storage{VolumeGroup: "a-b"})).Plan(v)
	if err != nil || !strings.Contains(change.Diff, `ATTR{dm/name}=="a--b-sbxpool*"`) || !strings.Contains(change.Diff, `"*/sbx/pool/*"`) {
		t.Errorf("got %+v, %v", change, err)
	}
}

func TestGuestDisksAreKnownByName(t *testing.T) {
	for name, want := range map[string]bool{
		"sbx-pool-snap-7": true, poolName(config.Storage{VolumeGroup: "a-b"}) + "-snap-7": true, "sbx-pool-data": false, "vg-root": false, "other-snap-7": false,
	} {
		if IsGuestDisk(name) != want {
			t.Errorf("%s: got %t", name, !want)
		}
	}
}

func TestVersion1SitesOpenWhole(t *testing.T) {
	for _, path := range []string{"testdata/site-v1-device.json", "testdata/site-v1-group.json"} {
		sample, _ := os.ReadFile(path)
		recorded, _, err := locationFormat.ReadNow(path)
		if again, _ := locationFormat.Encode(recorded); err != nil || string(again) != string(sample) {
			t.Errorf("%s came back as %s, %v", path, again, err)
		}
	}
}
