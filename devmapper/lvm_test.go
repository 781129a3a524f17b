package devmapper

import (
	"slices"
	"strings"
	"testing"

	"sbx/internal/config"
	"sbx/internal/engine"
	"sbx/internal/host"
)

const lvsOutput = "root,linear,8388608,,,\n  sbxpool,thin-pool,10737418240,zero,error,"

func TestVolumeGroupDecisions(t *testing.T) {
	type state struct {
		lvmBackend
		group volumeGroup
		live  target
		used  bool
	}
	nothingYet := func(s *state) {
		s.recorded, s.group, s.live, s.used = location{}, volumeGroup{Free: 2 * poolSize}, target{}, false
	}
	for name, c := range map[string]struct {
		alter func(*state)
		want  string
	}{
		"converged":            {func(*state) {}, ""},
		"enlarged by others":   {func(s *state) { s.live.Sectors *= 2 }, ""},
		"fresh":                {nothingYet, "state; vg/sbxpool"},
		"no room":              {func(s *state) { nothingYet(s); s.group.Free = poolSize }, "error: lower storage.size"},
		"their volume":         {func(s *state) { nothingYet(s); s.group.Type = "linear" }, "error: sbx did not make it"},
		"made by half":         {func(s *state) { s.group.Type, s.live, s.used = "linear", target{}, false }, "state; vg/sbxpool"},
		"grows":                {func(s *state) { s.want.Size += config.GiB }, "size"},
		"grows too far":        {func(s *state) { s.want.Size *= 9 }, "error: lower storage.size"},
		"shrinks":              {func(s *state) { s.want.Size /= 2 }, "error: cannot shrink"},
		"a growth that failed": {func(s *state) { s.recorded.Size *= 9 }, ""},
		"zeroing off":          {func(s *state) { s.live.Params += " skip_block_zeroing" }, "options"},
		"queues":               {func(s *state) { s.live.Params = "254:0 254:1 128 0 0" }, "options"},
		"removed":              {func(s *state) { s.group.Type, s.live = "", target{} }, "error: never formats"},
		"shared with LVM":      {func(s *state) { s.live.Type = "linear" }, "error: volumes of its own"},
	} {
		group, err := parseGroup("2147483648", lvsOutput)
		if err != nil || group != (volumeGroup{2 * config.GiB, "thin-pool", poolSize, true, "error", ""}) {
			t.Fatal(group, err)
		}
		s := state{
			lvmBackend{config.Storage{VolumeGroup: "vg", Size: poolSize}, location{VolumeGroup: "vg", Size: poolSize}}, group,
			target{Sectors: uint64(poolSize / sectorSize), Type: "thin-pool", Params: "254:0 254:1 " + tableOptions}, true,
		}
		c.alter(&s)
		v := host.SeededView()
		groups.Seed(v, "vg", s.group, nil)
		expectPlan(t, name, planOn(s.lvmBackend, s.live, s.used), v, c.want)
	}
}

func TestOnlyTheLVMCommandsThatAreNeededAreRun(t *testing.T) {
	const finish, activate, refresh = "lvchange --errorwhenfull y --setautoactivation n vg/sbxpool", "lvchange --activate y vg/sbxpool", "lvchange --refresh vg/sbxpool"
	const create = "lvcreate --yes --type thin-pool --name sbxpool --size 10737418240b --poolmetadatasize 67108864b --chunksize 65536b --zero y --discards passdown vg"
	g := lvmBackend{config.Storage{VolumeGroup: "vg", Size: poolSize}, location{VolumeGroup: "vg"}}
	for name, c := range map[string]struct {
		group volumeGroup
		want  []string
	}{
		"new":          {volumeGroup{}, []string{create, finish}},
		"made by half": {volumeGroup{Type: "linear"}, []string{"lvremove --yes vg/sbxpool", create, finish}},
		"sound":        {volumeGroup{Type: "thin-pool", Size: poolSize, Zeroes: true, WhenFull: "error"}, []string{activate, refresh}},
		"weak and small": {volumeGroup{Type: "thin-pool", Size: poolSize / 2, WhenFull: "queue"},
			[]string{activate, "lvchange --zero y vg/sbxpool", finish, "lvextend --size 10737418240b vg/sbxpool", refresh}},
	} {
		c.group.Free = 2 * poolSize
		commands, err := g.commands(&engine.Change{}, c.group, false)
		if err != nil || !slices.EqualFunc(commands, c.want, func(command []string, want string) bool { return strings.Join(command, " ") == want }) {
			t.Errorf("%s: got %q, %v", name, commands, err)
		}
	}
}

func TestASizeThatLVMGarblesIsAnError(t *testing.T) {
	for free, volumes := range map[string]string{"1,5g": lvsOutput, "1": "sbxpool,thin-pool,10g,zero,error,"} {
		if group, err := parseGroup(free, volumes); err == nil {
			t.Errorf("%q and %q gave %+v", free, volumes, group)
		}
	}
}

func TestAPoolWithOtherPeoplesVolumesIsNotRemoved(t *testing.T) {
	v := host.SeededView()
	group, err := parseGroup("0", lvsOutput+"\n  theirs,thin,8388608,,,sbxpool")
	groups.Seed(v, "vg", group, err)
	recordedLocation.Seed(v, location{VolumeGroup: "vg"}, nil)
	for _, path := range poolFiles {
		host.Stats.Seed(v, path, host.Stat{Exists: true}, nil)
	}
	expectPlan(t, "destroy", engine.Resource{Plan: planRemovePool}, v, "error: move or remove theirs")
}

func FuzzOnlyThePoolsOwnLineDescribesIt(f *testing.F) {
	f.Add("1", lvsOutput)
	f.Fuzz(func(t *testing.T, free, volumes string) {
		if group, err := parseGroup(free, volumes); err == nil && group.Type != "" && !strings.Contains(volumes, "sbxpool,"+group.Type+",") {
			t.Errorf("got %+v", group)
		}
	})
}
