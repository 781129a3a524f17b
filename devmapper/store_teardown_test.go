package devmapper

import (
	"testing"

	"sbx/internal/config"
	"sbx/internal/docker"
	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
)

func TestEmptyingThePoolPricesWhatIsNotSbxs(t *testing.T) {
	const store, restarts = "Docker's live store; containerd's devmapper plugin; ", "containerd.service; docker.service"
	switched, others := []engine.Undo{{Kind: engine.UndoSetting, Key: containerdStore.Key}}, []docker.Listed{{Container: docker.Container{Name: "theirs"}}}
	for name, c := range map[string]struct {
		record     []engine.Undo
		containers []docker.Listed
		images     int
		down       error
		want       string
	}{
		"only sbx's":          {record: switched, containers: []docker.Listed{{Container: docker.Container{Labels: map[string]string{docker.RunLabel: "r"}}}}, want: store + restarts},
		"their container":     {record: switched, containers: others, want: store + "erase 1 container in the pool that sbx did not start; " + restarts},
		"their image":         {record: switched, images: 2, want: store + "hide 2 images added since the first apply, which stay on disk; " + restarts},
		"images stay in view": {record: []engine.Undo{{Kind: engine.UndoSetting}}, images: 2, want: store + restarts},
		"Docker is down":      {record: switched, down: docker.ErrDown, want: store + "erase any container in the pool; Docker is stopped, and cannot list them; " + restarts},
		"the record is lost":  {want: "error: restore that file"},
	} {
		v := host.SeededView()
		record, _ := engine.UndoFormat.Encode(c.record)
		host.Files.Seed(v, paths.Undo, host.File{Exists: true, Data: record}, nil)
		host.Files.Seed(v, paths.DockerConfig, host.File{Data: []byte(`{"storage-driver": "devmapper", "features": {"containerd-snapshotter": true}}`)}, nil)
		host.Stats.Seed(v, paths.PoolDatabase, host.Stat{Exists: true}, nil)
		docker.Info.Seed(v, docker.Daemon{Driver: snapshotter, ContainerdStore: true}, c.down)
		docker.Containerd.Seed(v, docker.ContainerdState{}, nil)
		docker.Inventory.Seed(v, c.containers, nil)
		docker.Images.Seed(v, docker.ImageInventory{Others: c.images}, nil)
		expectPlan(t, name, engine.Resource{Plan: storeResource(config.Storage{}).Teardown}, v, c.want)
	}
}
