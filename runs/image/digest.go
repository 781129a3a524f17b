package image

import (
	"context"

	"sbx/internal/host"
	"sbx/internal/paths"
)

// LauncherDigest is that of the sbx which units run, and which goes into each image.
func LauncherDigest(ctx context.Context) (string, error) {
	v := host.NewView(ctx)
	defer v.Close()
	return host.Digests.Get(v, paths.Binary)
}
