package image

import (
	"context"
	"fmt"
	"io"

	"sbx/devmapper"
	"sbx/internal/config"
	"sbx/internal/docker"
	"sbx/internal/host"
)

// Derive makes an image only if the pool can take its layer. containerd does not hear of a write that the pool
// loses as it unpacks one, and every run from that image would then find zeros in its files.
func Derive(ctx context.Context, image docker.Derivation) error {
	image.Layer = withinRoom(image.Layer, func() (devmapper.Usage, error) {
		v := host.NewView(ctx)
		defer v.Close()
		return devmapper.ReadUsage(v)
	})
	return docker.Derive(ctx, image)
}

// withinRoom asks for twice the layer's size: containerd keeps it packed as well, often on the disk beneath the pool.
func withinRoom(layer func(io.Writer) error, readUsage func() (devmapper.Usage, error)) func(io.Writer) error {
	return func(w io.Writer) error {
		var size sizeCounter
		if err := layer(io.MultiWriter(w, &size)); err != nil {
			return err
		}
		pool, err := readUsage()
		if need := 2 * config.Size(size); err == nil && pool.Free() < need {
			return fmt.Errorf("the image needs %s of the pool, which can take only %s more: remove images, free the disk beneath it, or raise storage.size", need, pool.Free())
		}
		return err
	}
}

type sizeCounter config.Size

func (c *sizeCounter) Write(p []byte) (int, error) {
	*c += sizeCounter(len(p))
	return len(p), nil
}
