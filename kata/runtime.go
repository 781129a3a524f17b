package kata

import (
	"slices"

	"sbx/internal/docker"
	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/modules"
)

// runtimeEdit registers Kata in Docker's config.
var runtimeEdit = modules.Edit{File: modules.DockerConfig, Settings: func(modules.Document) []modules.Setting {
	return []modules.Setting{
		modules.Set(paths.KataShim, "runtimes", paths.KataRuntime, "runtimeType"),
		// With an explicit path, a missing config is an error. Without it, Kata would silently use another hypervisor.
		modules.Set(paths.KataConfig, "runtimes", paths.KataRuntime, "options", "ConfigPath"),
		// From 29.5 on, Docker's default breaks Kata. Older ones ignore the key, and may be upgraded.
		modules.Set(false, "features", "time-namespaces"),
	}
}}

// runtimeResource restarts Docker if the running daemon does not have the runtime.
func runtimeResource() engine.Resource {
	return engine.Resource{ID: "kata.runtime", Stage: engine.Daemons, Plan: func(v *host.View) (*engine.Change, error) {
		daemon, err := docker.Info.Get(v)
		live, err := modules.ValueIfUnavailable(err)
		if slices.Contains(daemon.Runtimes, paths.KataRuntime) {
			live = "registered"
		}
		change := &engine.Change{Action: result.Update, Restarts: modules.DockerConfig.Restarts}
		change.Differs(paths.KataRuntime+" in the running Docker", live, "registered")
		return change.OrNil(), err
	}}
}
