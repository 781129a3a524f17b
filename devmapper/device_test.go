package devmapper

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"sbx/internal/config"
	"sbx/internal/engine"
	"sbx/internal/host"
)

func planOn(g backend, live target, used bool) engine.Resource {
	return engine.Resource{Plan: func(v *host.View) (*engine.Change, error) { return g.plan(v, live, used) }}
}

func TestWhichDisksAreTaken(t *testing.T) {
	const path, fresh = "/dev/sdb", "/dev/sdb; state"
	node := func(path, kind string, mounts ...string) []blockDevice {
		return []blockDevice{{Path: path, Type: kind, Mountpoints: mounts}}
	}
	for name, c := range map[string]struct {
		alter func(*deviceUse)
		want  string
	}{
		"blank":       {func(*deviceUse) {}, fresh},
		"a signature": {func(o *deviceUse) { o.Signatures = []string{"xfs"} }, fresh + "; erase /dev/sdb, which holds the signature of xfs"},
		"a partition": {func(o *deviceUse) { o.Device.Children = node("/dev/sdb1", "part", "") }, fresh + "; erase /dev/sdb, which holds the partition /dev/sdb1"},
		"bare data":   {func(o *deviceUse) { o.BlankEnds = false }, fresh + "; erase /dev/sdb, which holds data of no known kind"},
		"a holder":    {func(o *deviceUse) { o.Device.Children = node("/dev/md0", "raid1") }, "error: /dev/md0 holds it"},
		"a mount":     {func(o *deviceUse) { o.Device.Children = node("/dev/sdb1", "part", "/srv") }, "error: /dev/sdb1 is mounted at /srv"},
		"swap":        {func(o *deviceUse) { o.Device.Mountpoints = []string{"[SWAP]"} }, "error: in use"},
		"in fstab":    {func(o *deviceUse) { o.InFstab = []string{path} }, "error: /etc/fstab names /dev/sdb"},
		"busy":        {func(o *deviceUse) { o.Busy = true }, "error: busy"},
		"beside the root": {func(o *deviceUse) {
			o.Disk.Children = []blockDevice{{Children: node("/dev/mapper/root", "lvm", "/")}}
		}, "error: the system disk"},
	} {
		o := deviceUse{Device: blockDevice{Path: path, Type: "disk"}, BlankEnds: true}
		c.alter(&o)
		v := host.SeededView()
		disks.Seed(v, path, disk{Exists: true, Size: poolSize}, nil)
		deviceUses.Seed(v, path, o, nil)
		expectPlan(t, name, planOn(deviceBackend{want: config.Storage{Device: path}}, target{}, false), v, c.want)
	}
}

func TestAPoolOnADeviceIsKnownByItsMark(t *testing.T) {
	recorded := location{Device: "/dev/sdb", Mark: "ours", Metadata: 64 * config.MiB}
	for name, c := range map[string]struct {
		alter func(*disk, *config.Storage)
		want  string
	}{
		"converged":        {func(*disk, *config.Storage) {}, ""},
		"another name":     {func(_ *disk, s *config.Storage) { s.Device = "/dev/disk/by-id/x" }, "device"},
		"enlarged":         {func(d *disk, _ *config.Storage) { d.Size *= 2 }, "size"},
		"shrunk":           {func(d *disk, _ *config.Storage) { d.Size /= 2 }, "error: than the pool was"},
		"too small":        {func(_ *disk, s *config.Storage) { s.ContainerDisk = poolSize }, "error: storage.container_disk"},
		"another disk":     {func(d *disk, _ *config.Storage) { d.Mark = "theirs" }, "error: never formats"},
		"blank metadata":   {func(d *disk, _ *config.Storage) { d.Formatted = false }, "error: never formats"},
		"gone":             {func(d *disk, _ *config.Storage) { *d = disk{} }, "error: never formats"},
		"live on its copy": {func(d *disk, _ *config.Storage) { d.Number = "8:32" }, "error: not the thin pool that sbx made"},
	} {
		found, want := disk{true, "8:16", poolSize, "ours", true}, config.Storage{Device: recorded.Device}
		_, sizes := recorded.parts(found)
		c.alter(&found, &want)
		v := host.SeededView()
		disks.Seed(v, want.Device, found, nil)
		for part, number := range []string{"254:0", "254:1"} {
			host.Files.Seed(v, "/sys/dev/block/"+number+"/dm/name", host.File{Data: []byte(partNames[part])}, nil)
			targets.Seed(v, query{partNames[part], queryTable}, target{Params: "8:16 2048"}, nil)
		}
		live := target{Sectors: uint64(sizes[1] / sectorSize), Type: "thin-pool", Params: "254:0 254:1 " + tableOptions}
		expectPlan(t, name, planOn(deviceBackend{want, recorded}, live, true), v, c.want)
	}
}

func TestNoGuestsBlockLiesWhereADiskIsProbed(t *testing.T) {
	const size = 128*config.MiB + 512
	path := filepath.Join(t.TempDir(), "disk")
	if err := os.WriteFile(path, bytes.Repeat([]byte{1}, int(size)), 0o600); err != nil {
		t.Fatal(err)
	}
	err := wipe(path, size, "mark")
	content, _ := os.ReadFile(path)
	starts, sizes := location{Metadata: 64 * config.MiB}.parts(disk{Size: size})
	head, tail := content[:starts[0]+4096], content[size-tailSize:]
	if err != nil || string(bytes.Trim(head, "\x00")) != "mark" || bytes.IndexByte(tail, 1) >= 0 || starts[1]+sizes[1] > size-tailSize {
		t.Errorf("%v; the parts start at %v, with the sizes %v", err, starts, sizes)
	}
}
