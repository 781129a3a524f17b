// Package image makes the images that runs start from, and keeps them for as long as they are needed.
package image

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
	"sbx/runs/inputs"
	"sbx/runs/record"
	"sbx/runs/secrets"
)

// Bake gives a job's runs the images that they start from, with the inputs as they are now, and each target its command.
// An image is made once for each content. The caller holds paths.BakeLock until the runs are queued.
func Bake(ctx context.Context, job config.Job, cfg config.Config) (record.Spec, error) {
	spec := record.Spec{Name: job.Name, Job: job, Host: cfg, Baked: []string{""}}
	files, err := scanInputs(ctx, job, cfg)
	if err != nil {
		return spec, err
	}
	spec.Findings, spec.Notes = files.Findings, files.Notes
	if size := config.Size(files.Size()); size > cfg.Storage.ContainerDisk {
		return spec, fmt.Errorf("the inputs are %s, and a guest's disk is %s: exclude some, or raise storage.container_disk", size, cfg.Storage.ContainerDisk)
	}
	if job.Image == "" {
		return spec, nil // the tools image has sbx already
	}
	if spec.Launcher, err = LauncherDigest(ctx); err != nil {
		return spec, err
	}
	agent, _, err := WithLauncher(ctx, job.Image)
	if err != nil {
		return spec, err
	}
	if len(job.Inputs) > 0 {
		if agent, err = withLayer(ctx, agent.id, files.Key(), files.WriteLayer); err != nil {
			return spec, fmt.Errorf("bake the inputs: %w", err)
		}
	}
	spec.Baked[0] = agent.Tag
	spec.Job.Targets = slices.Clone(job.Targets)
	for i, target := range job.Targets {
		baked, base, err := WithLauncher(ctx, target.Image)
		if err != nil {
			return spec, err
		}
		spec.Baked = append(spec.Baked, baked.Tag)
		if len(target.Command) == 0 {
			spec.Job.Targets[i].Command = base.Command
			if len(base.Command) == 0 {
				return spec, fmt.Errorf("the image %s has no command: give the target %s one", target.Image, target.Name)
			}
		}
	}
	return spec, nil
}

func scanInputs(ctx context.Context, job config.Job, cfg config.Config) (*inputs.Set, error) {
	v := host.NewView(ctx)
	defer v.Close()
	return inputs.Scan(ctx, job, inputs.Options{Stored: secrets.Credentials(v, cfg), Cache: inputs.CacheFolder()})
}

// Baked is an image that sbx has made.
type Baked struct{ Tag, id string }

// WithLauncher lays this sbx over an image, and also returns that image as it was.
func WithLauncher(ctx context.Context, image string) (baked Baked, base docker.Image, err error) {
	key, err := LauncherDigest(ctx)
	if err != nil {
		return baked, base, err
	}
	if base, err = docker.InspectImage(ctx, image); err != nil {
		return baked, base, err
	}
	baked, err = withLayer(ctx, base.ID, key, func(w io.Writer) error {
		archive := tar.NewWriter(w)
		return errors.Join(addLauncher(archive), archive.Close())
	})
	return baked, base, err
}

func withLayer(ctx context.Context, baseID, key string, layer func(io.Writer) error) (baked Baked, err error) {
	baked.Tag = fmt.Sprintf("%s:%.12x", paths.BakedImages, sha256.Sum256([]byte(baseID+key)))
	if baked.id, err = docker.OwnImageID(ctx, baked.Tag); err != nil || baked.id != "" {
		return baked, err
	}
	if err := Derive(ctx, docker.Derivation{Name: baked.Tag, Base: baseID, Layer: layer}); err != nil {
		_ = docker.RemoveImage(context.WithoutCancel(ctx), baked.Tag) // one that did not unpack must not be found next time
		return baked, err
	}
	if baked.id, err = docker.OwnImageID(ctx, baked.Tag); err == nil && baked.id == "" {
		err = fmt.Errorf("the image %s is not in containerd's store: run sbx audit", baked.Tag)
	}
	return baked, err
}
