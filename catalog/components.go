package catalog

import (
	"slices"

	"sbx/internal/config"
	"sbx/internal/docker"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/kata"
)

// Components lists the software that the boundary rests on. What cannot be read is left empty: the audit says why.
func Components(v *host.View, cfg config.Config) []result.Component {
	program := func(name, version, command string) result.Component {
		component := result.Component{Name: name, Version: version}
		if path, _ := host.Programs.Get(v, command); path != "" {
			component.SHA256, _ = host.Digests.Get(v, path)
		}
		return component
	}
	own := result.Component{Name: "sbx", Version: result.OwnBuild().Version}
	own.SHA256, _ = host.Digests.Get(v, paths.Self)
	kernel, _ := host.Files.Get(v, paths.KernelRelease)
	daemon, _ := docker.Info.Get(v)
	containerd, _ := docker.Containerd.Get(v)
	runc, _ := docker.RuncVersion.Get(v)
	return slices.Concat([]result.Component{
		own, {Name: "host kernel", Version: kernel.Text()},
		program("Docker", daemon.Version, "dockerd"), program("containerd", containerd.Version, "containerd"), program("runc", runc, "runc"),
	}, kata.Components(v, cfg.Kata))
}
