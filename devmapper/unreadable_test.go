package devmapper

import (
	"io/fs"
	"testing"

	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/testkit"
)

func TestAPoolIsNotRemovedWithVolumesThatThePlanDidNotSee(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	backend := lvmBackend{want: config.Storage{VolumeGroup: "no-such-group"}}
	testkit.Fails(t, backend.remove(t.Context(), volumeGroup{Type: "thin-pool", ThinVolumes: "theirs"}), "move or remove theirs")
}

func TestAnUnreadableFstabIsNotAnEmptyOne(t *testing.T) {
	v := host.SeededView()
	host.Files.Seed(v, "/etc/fstab", host.File{}, fs.ErrPermission)
	_, err := fstabSources(v)
	testkit.Fails(t, err, "permission denied")

	host.Files.Seed(v, "/etc/fstab", host.File{Exists: true, Data: []byte("# none\n\n  # at all\n")}, nil)
	sources, err := fstabSources(v)
	testkit.Must(t, err)
	testkit.Equal(t, "sources", len(sources), 0)
}

func TestAPoolDatabaseThatCannotBeSeenIsNotAbsent(t *testing.T) {
	v := host.SeededView()
	host.Files.SeedAll(v, func(string) (host.File, error) { return host.File{}, nil })
	host.Files.Seed(v, paths.DockerConfig, host.File{Exists: true, Data: []byte(`{"storage-driver": "devmapper", "features": {"containerd-snapshotter": true}}`)}, nil)
	host.Stats.Seed(v, paths.PoolDatabase, host.Stat{}, fs.ErrPermission)
	_, err := planStoreTeardown(v)
	testkit.Fails(t, err, "permission denied")
}
