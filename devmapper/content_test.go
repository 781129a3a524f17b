package devmapper

import (
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/testkit"
)

// sparseDisk is a file of zeros that stands for a disk.
func sparseDisk(t *testing.T, size config.Size) *os.File {
	t.Helper()
	f, err := os.Create(filepath.Join(t.TempDir(), "disk"))
	testkit.Must(t, err)
	t.Cleanup(func() { _ = f.Close() })
	testkit.Must(t, f.Truncate(int64(size)))
	return f
}

func writeSuperblock(t *testing.T, f *os.File, start config.Size) {
	t.Helper()
	_, err := f.WriteAt(binary.LittleEndian.AppendUint64(nil, 27022010), int64(start)+32)
	testkit.Must(t, err)
}

func TestADiskIsOursFromItsMarkingUntilItsRelease(t *testing.T) {
	const size = headSize + tailSize + config.MiB
	f, ours := sparseDisk(t, size), location{Mark: "sbx pool 1"}
	expect := func(step string, marked, formatted bool) {
		t.Helper()
		found, err := readDiskContent(f.Name(), "8:16")
		if err != nil || found.Size != size || ours.isOn(found) != marked || found.Formatted != formatted || (location{}).isOn(found) {
			t.Errorf("%s: got %+v, %v", step, found, err)
		}
	}
	expect("new", false, false)
	testkit.Must(t, wipe(f.Name(), size, ours.Mark))
	expect("marked", true, false)
	writeSuperblock(t, f, headSize)
	expect("formatted", true, true)
	testkit.Must(t, wipe(f.Name(), size, ""))
	expect("released", false, false)
}

func TestOnlyABlockDeviceIsADisk(t *testing.T) {
	file := sparseDisk(t, 0).Name()
	if _, err := readDisk(file); err == nil || !strings.Contains(err.Error(), "not a block device") {
		t.Errorf("a file gave %v", err)
	}
	if found, err := readDisk(file + ".missing"); err != nil || found.Exists {
		t.Errorf("a missing disk gave %+v, %v", found, err)
	}
	if found, err := readDisk(file + "/inner"); err == nil {
		t.Errorf("a path that cannot be read gave %+v", found)
	}
}

func TestMetadataThatIsMissingOrShortHasNoSuperblock(t *testing.T) {
	short, whole := sparseDisk(t, 10), sparseDisk(t, 4096)
	writeSuperblock(t, whole, 0)
	for path, want := range map[string]bool{short.Name(): false, short.Name() + ".missing": false, whole.Name(): true} {
		if got, err := hasSuperblock(path, 0); got != want || err != nil {
			t.Errorf("%s: got %t, %v", path, got, err)
		}
	}
	for _, unreadable := range []string{t.TempDir(), short.Name() + "/inner"} {
		if _, err := hasSuperblock(unreadable, 0); err == nil {
			t.Errorf("%s cannot be read, and counts as blank", unreadable)
		}
	}
}

func TestOneByteAtEitherEndOfADiskIsData(t *testing.T) {
	const size = 4 * config.MiB
	for at, want := range map[config.Size]bool{0: false, config.MiB - 1: false, 2 * config.MiB: true, size - config.MiB: false, size - 1: false} {
		f := sparseDisk(t, size)
		_, err := f.WriteAt([]byte{1}, int64(at))
		testkit.Must(t, err)
		if got, err := hasBlankEnds(f); got != want || err != nil {
			t.Errorf("a byte at %d: got %t, %v", at, got, err)
		}
	}
}

func TestLsblksTreeIsReadToItsLeaves(t *testing.T) {
	device, err := parseBlockDevice("/dev/sda", `{"blockdevices": [{"path": "/dev/sda", "type": "disk", "pkname": null, "mountpoints": [null], "children": [
		{"path": "/dev/sda1", "type": "part", "pkname": "/dev/sda", "mountpoints": [null], "children": [
			{"path": "/dev/mapper/root", "type": "lvm", "pkname": "/dev/sda1", "mountpoints": ["/"]}]}]}]}`)
	if nodes := device.all(); err != nil || len(nodes) != 3 || nodes[1].Parent != "/dev/sda" || nodes[2].Mountpoints[0] != "/" {
		t.Errorf("got %+v, %v", device, err)
	}
	for _, text := range []string{"", `{"blockdevices": []}`, `{"blockdevices": [{}, {}]}`} {
		if device, err := parseBlockDevice("/dev/sda", text); err == nil {
			t.Errorf("%q gave %+v", text, device)
		}
	}
}

func TestABackingFileIsPrivateAndKeepsItsContentAsItGrows(t *testing.T) {
	path := filepath.Join(t.TempDir(), "data")
	testkit.Must(t, resize(path, func(f *os.File) error {
		_, err := f.WriteString("pool")
		return err
	}))
	testkit.Must(t, resize(path, func(f *os.File) error { return f.Truncate(6) }))
	info, err := os.Stat(path)
	testkit.Must(t, err)
	if content, _ := os.ReadFile(path); string(content) != "pool\x00\x00" || info.Mode() != 0o600 {
		t.Errorf("got %q, with the mode %s", content, info.Mode())
	}
	if copies, err := copiesOnWrite.Get(host.NewView(t.Context()), path); copies || err != nil {
		t.Errorf("copy-on-write: %t, %v", copies, err)
	}
	if err := resize(path, func(*os.File) error { return os.ErrPermission }); !errors.Is(err, os.ErrPermission) {
		t.Errorf("got %v", err)
	}
}
