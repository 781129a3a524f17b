package hostcheck

import (
	"errors"
	"slices"
	"strings"

	"sbx/internal/config"
	"sbx/internal/control"
	"sbx/internal/docker"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/modules"
)

func dockerRequirements(tools []modules.Tool) []control.Control {
	return []control.Control{
		{ID: "host.tools", Expected: "Docker and the tools that sbx runs are installed, or apt can install them",
			Reason: "sbx cannot build or mend the boundary without them.",
			Remedy: "Install these with the distribution's package manager.",
			Check:  func(v *host.View) (result.Finding, error) { return checkTools(v, tools) }},
		{ID: "docker.version", Expected: "Docker " + docker.MinVersion + " or later",
			Reason: "Older versions forward DNS queries out of an internal network.",
			Check:  checkDockerVersion,
			Remedy: "Use Debian 13 or later, or install a current Docker Engine from Docker's own packages."},
		{ID: "docker.install", Expected: "a rootful Docker, not from snap, on the system's containerd and systemd's cgroups",
			Reason: "Any other kind of Docker bypasses the pool, or the slice that limits a run.",
			Check:  checkDockerInstall,
			Remedy: "Install Docker from deb or rpm packages, start it with --containerd=" + paths.ContainerdSocket + ", and take the named settings out of " + paths.DockerConfig + "."},
	}
}

func checkTools(v *host.View, tools []modules.Tool) (result.Finding, error) {
	missing, err := modules.MissingTools(v, tools)
	if err != nil || len(missing) == 0 {
		return result.Passed("all are installed"), err
	}
	var names []string
	for _, tool := range missing {
		names = append(names, tool.Program)
	}
	hasApt, err := modules.HasApt(v)
	if !hasApt {
		return result.Failed("there is no apt, and these programs are missing: %s", strings.Join(names, ", ")), err
	}
	return result.Passed("apt will install %s", strings.Join(names, ", ")), err
}

func checkDockerVersion(v *host.View) (result.Finding, error) {
	daemon, err := docker.Info.Get(v)
	switch {
	case errors.Is(err, docker.ErrNotInstalled):
		if hasApt, err := modules.HasApt(v); !hasApt {
			return result.Failed("Docker is not installed"), err
		}
		problem, err := dockerTool.TooOld(v)
		if problem != "" {
			return result.Failed("%s", problem), err
		}
		return result.Warned("Docker is not installed yet"), err
	case errors.Is(err, docker.ErrDown):
		// Only warn, or the apply that would start Docker could not run. The docker.running control fails meanwhile.
		return result.Warned("%s", modules.Unknown), nil
	case config.CompareVersions(daemon.Version, docker.MinVersion) < 0:
		return result.Failed("Docker %s", daemon.Version), err
	}
	return result.Passed("Docker %s", daemon.Version), err
}

func checkDockerInstall(v *host.View) (result.Finding, error) {
	var problems []string
	for _, sign := range []struct{ path, problem string }{
		{paths.SnapDocker, "Docker is installed from snap"},
		{paths.PrivateContainerd, "Docker runs a containerd of its own"},
	} {
		stat, err := host.Stats.Get(v, sign.path)
		if err != nil {
			return result.Finding{}, err
		}
		if stat.Exists {
			problems = append(problems, sign.problem)
		}
	}
	settings, err := modules.DockerConfig.Read(v)
	if err != nil {
		return result.Finding{}, err
	}
	if settings.Get("features", "embedded-containerd") == "true" {
		problems = append(problems, "features.embedded-containerd is set")
	}
	daemon, err := docker.Info.Get(v)
	switch {
	case modules.IgnoreUnavailable(err) != nil:
		return result.Finding{}, err
	case err != nil && len(problems) > 0:
		return control.FailedIfAny(problems, ""), nil
	case err != nil:
		return result.Warned("%v", err), nil
	}
	if daemon.Rootless {
		problems = append(problems, "Docker is rootless, or has userns-remap set")
	}
	if !slices.Contains([]string{"", paths.ContainerdSocket, "/var" + paths.ContainerdSocket}, daemon.ContainerdSocket) {
		problems = append(problems, "Docker uses the containerd at "+daemon.ContainerdSocket)
	}
	if daemon.CgroupDriver != "systemd" {
		problems = append(problems, "exec-opts selects the cgroup driver "+daemon.CgroupDriver)
	}
	return control.FailedIfAny(problems, "rootful, on the system's containerd"), nil
}
