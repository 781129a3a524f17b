package devmapper

import (
	"context"
	"errors"
	"fmt"
	"os"

	"sbx/internal/config"
	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
)

// backend is the storage under a pool: files, a device or a volume group.
type backend interface {
	fmt.Stringer
	// plan compares the pool with the config. It is given the pool's live table, and whether containerd has used the pool.
	plan(v *host.View, live target, used bool) (*engine.Change, error)
	// activate activates a pool that exists, and never makes one.
	activate(context.Context) error
	// release removes the pool and frees its space. Every guest's disk must be unloaded first.
	release(context.Context) error
}

func backendFor(want config.Storage, recorded location) backend {
	switch {
	case want.Device != "":
		return deviceBackend{want, recorded}
	case want.VolumeGroup != "":
		return lvmBackend{want, recorded}
	}
	return fileBackend{want.Size}
}

// location records where a pool is, unless it is in files. It is written before the pool is made. Boot and destroy use it instead of a config.
type location struct {
	Device   string      `json:"device,omitempty"`
	Mark     string      `json:"mark,omitempty"` // written at the start of the device, to recognise it
	Metadata config.Size `json:"metadata,omitempty"`

	VolumeGroup string      `json:"volume_group,omitempty"`
	Size        config.Size `json:"size,omitempty"`
}

var locationFormat = host.Format[location]{Name: "pool site", Version: 1}

var recordedLocation = host.NewFact(func(v *host.View) (location, error) {
	recorded, _, err := locationFormat.Read(v, paths.PoolSite)
	return recorded, err
})

func (s location) storage() config.Storage {
	return config.Storage{Device: s.Device, VolumeGroup: s.VolumeGroup, Size: s.Size}
}

func (s location) record() error {
	if err := os.MkdirAll(paths.PoolDir, 0o700); err != nil {
		return err
	}
	return errors.Join(locationFormat.Write(paths.PoolSite, s), host.Sync(paths.State))
}
