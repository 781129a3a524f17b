package sandbox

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
	"sbx/runs/harness/claude"
)

// BakeClaude is Bake for a job with no image. It adds a Claude Code on this host, and the bash that it needs, to the tools image.
// The caller holds paths.BakeLock until its run is open.
func BakeClaude(ctx context.Context, job config.Job, program string) (Spec, error) {
	image, errImage := claudeImage(ctx, program)
	launcher, errLauncher := launcherDigest(ctx)
	return Spec{Job: job, Baked: []string{image}, Launcher: launcher}, errors.Join(errImage, errLauncher)
}

func claudeImage(ctx context.Context, program string) (string, error) {
	v := host.NewView(ctx)
	defer v.Close()
	bash, err := host.Programs.Get(v, "bash")
	if err != nil {
		return "", err
	}
	files := map[string]string{"/usr/bin/" + claude.Program: program, "/usr/bin/bash": bash}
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
	tools, err := ensureToolsImage(ctx)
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
	return baked.tag, err
}
