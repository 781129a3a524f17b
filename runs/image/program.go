package image

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"sbx/internal/config"
	"sbx/internal/docker"
	"sbx/internal/host"
	"sbx/runs/record"
)

// BakeProgram is Bake for a job with no image. It adds a program of this host under a name, and the bash that a harness needs, to the tools image.
// The caller holds paths.BakeLock until its run is open.
func BakeProgram(ctx context.Context, job config.Job, name, program string) (record.Spec, error) {
	image, errImage := programImage(ctx, name, program)
	launcher, errLauncher := LauncherDigest(ctx)
	return record.Spec{Job: job, Baked: []string{image}, Launcher: launcher}, errors.Join(errImage, errLauncher)
}

func programImage(ctx context.Context, name, program string) (string, error) {
	v := host.NewView(ctx)
	defer v.Close()
	bash, err := host.Programs.Get(v, "bash")
	if err != nil {
		return "", err
	}
	files := map[string]string{"/usr/bin/" + name: program, "/usr/bin/bash": bash}
	for _, source := range []string{program, bash} {
		libraries, err := sharedLibraries(ctx, source)
		if err != nil {
			return "", fmt.Errorf("%s is not a native program for this host (%w): name an image that has Claude Code with --image", source, err)
		}
		for _, library := range libraries {
			files[library] = library
		}
	}
	names, key := slices.Sorted(maps.Keys(files)), ""
	for _, name := range names {
		digest, err := host.Digests.Get(v, files[name])
		if err != nil {
			return "", err
		}
		key += digest
	}
	tools, err := EnsureTools(ctx)
	if err != nil {
		return "", err
	}
	base, err := docker.InspectImage(ctx, tools)
	if err != nil {
		return "", err
	}
	baked, err := withLayer(ctx, base.ID, key, func(w io.Writer) (err error) {
		archive := tar.NewWriter(w)
		for _, name := range names {
			err = errors.Join(err, addProgram(archive, name, files[name]))
		}
		return errors.Join(err, archive.Close())
	})
	return baked.Tag, err
}
