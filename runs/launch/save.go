package launch

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"sbx/guest"
	"sbx/internal/archive"
	"sbx/internal/config"
	"sbx/internal/docker"
	"sbx/runs/image"
	"sbx/runs/record"
)

// save keeps the guest's files as an image, with the settings of the image that it started from.
func (r Unit) save(ctx context.Context, spec record.Spec, launch record.Launch) (err error) {
	disk := spec.Host.Storage.ContainerDisk
	ctx, cancel := context.WithTimeoutCause(ctx, sendTimeout(disk), fmt.Errorf("the guest had not sent its files after %s", config.Duration(sendTimeout(disk))))
	defer cancel()
	var base docker.Image
	if spec.Baked[0] != "" {
		if base, err = docker.InspectImage(ctx, spec.Baked[0]); err != nil {
			return err
		}
	}
	limits := archive.Limits{Bytes: int64(disk), Entries: 2_000_000}
	return image.Derive(ctx, docker.Derivation{Name: spec.Attach.Save, Base: base.ID, Replace: true, Layer: func(layer io.Writer) error {
		err := receive(ctx, launch.Container, guest.PackRoot.With(), func(stream io.Reader) error { return archive.SanitiseLayer(layer, stream, limits) })
		damaged := r.checkDisks(ctx, launch)
		return cmp.Or(err, damaged)
	}})
}
