package sandbox

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"

	"sbx/internal/config"
	"sbx/internal/docker"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/sandbox/inputs"
)

// Bake gives a job's runs the images that they start from, with the inputs as they are now, and each target its command.
// An image is made once for each content. The caller holds paths.BakeLock until the runs are queued.
func Bake(ctx context.Context, job config.Job, cfg config.Config) (Spec, error) {
	spec := Spec{Name: job.Name, Job: job, Host: cfg, Baked: []string{""}}
	files, err := inputs.Scan(job.Inputs, job.Exclude)
	if err != nil {
		return spec, err
	}
	if size := config.Size(files.Size()); size > cfg.Storage.ContainerDisk {
		return spec, fmt.Errorf("the inputs are %s, and a guest's disk is %s: exclude some, or raise storage.container_disk", size, cfg.Storage.ContainerDisk)
	}
	if job.Image == "" {
		return spec, nil // the tools image has sbx already
	}
	if spec.Baked[0], _, err = withLauncher(ctx, job.Image); err != nil {
		return spec, err
	}
	if len(job.Inputs) > 0 {
		if spec.Baked[0], _, err = withLayer(ctx, spec.Baked[0], files.Key(), files.WriteLayer); err != nil {
			return spec, fmt.Errorf("bake the inputs: %w", err)
		}
	}
	spec.Job.Targets = slices.Clone(job.Targets)
	for i, target := range job.Targets {
		baked, base, err := withLauncher(ctx, target.Image)
		if err != nil {
			return spec, err
		}
		if spec.Baked = append(spec.Baked, baked); len(target.Command) == 0 {
			if spec.Job.Targets[i].Command = base.Command; len(base.Command) == 0 {
				return spec, fmt.Errorf("the image %s has no command: give the target %s one", target.Image, target.Name)
			}
		}
	}
	return spec, nil
}

func withLauncher(ctx context.Context, image string) (string, docker.Image, error) {
	v := host.NewView(ctx)
	defer v.Close()
	key, err := host.Digests.Get(v, paths.Binary)
	if err != nil {
		return "", docker.Image{}, err
	}
	return withLayer(ctx, image, key, func(w io.Writer) error {
		archive := tar.NewWriter(w)
		return errors.Join(addLauncher(archive), archive.Close())
	})
}

func withLayer(ctx context.Context, image, key string, layer func(io.Writer) error) (tag string, base docker.Image, err error) {
	if base, err = docker.InspectImage(ctx, image); err != nil {
		return "", base, err
	}
	tag = fmt.Sprintf("%s:%.12x", paths.BakedImages, sha256.Sum256([]byte(base.ID+key)))
	if _, err := docker.InspectImage(ctx, tag); err == nil {
		return tag, base, nil
	}
	if err = docker.Derive(ctx, docker.Derivation{Name: tag, Base: base.ID, Layer: layer}); err != nil {
		_ = docker.RemoveImage(context.WithoutCancel(ctx), tag) // one that did not unpack must not be found next time
	}
	return tag, base, err
}
