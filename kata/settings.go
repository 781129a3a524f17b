package kata

import (
	"fmt"
	"path/filepath"
	"slices"

	"sbx/internal/config"
	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/modules"
)

// bootSeconds lets a guest boot under nested or emulated virtualization, which can take minutes.
const bootSeconds = 240

func hypervisor[T string | bool | int | []string](key string, value T) modules.Setting {
	return modules.Set(value, "hypervisor", "firecracker", key)
}

// pins returns the settings that sbx sets whatever the release ships, so that a changed default cannot weaken a host.
// kernel, image and kernel_params stay as shipped.
func (r release) pins() []modules.Setting {
	none := []string{}
	return []modules.Setting{
		hypervisor("path", filepath.Join(paths.Kata, vmmFile)),
		hypervisor("jailer_path", filepath.Join(paths.Kata, jailerFile)), // empty would mean no jail
		hypervisor("default_vcpus", r.VCPUs),
		hypervisor("default_memory", int(r.Memory/config.MiB)),
		hypervisor("enable_annotations", none),
		hypervisor("valid_hypervisor_paths", none),
		hypervisor("valid_jailer_paths", none),
		hypervisor("valid_entropy_sources", none),
		hypervisor("enable_debug", false),
		hypervisor("guest_hook_path", ""),
		hypervisor("disable_selinux", false),
		modules.Set(false, "factory", "enable_template"),
		modules.Set(false, "agent", "kata", "debug_console_enabled"),
		modules.Set(false, "agent", "kata", "enable_debug"),
		modules.Set(false, "agent", "kata", "enable_tracing"),
		modules.Set(none, "agent", "kata", "kernel_modules"),
		modules.Set(bootSeconds, "agent", "kata", "dial_timeout"),
		modules.Set(false, "runtime", "disable_guest_seccomp"),
		modules.Set(true, "runtime", "sandbox_cgroup_only"), // keeps the VMM inside the run's slice
		modules.Set(true, "runtime", "static_sandbox_resource_mgmt"),
		modules.Set("tcfilter", "runtime", "internetworking_model"),
		modules.Set(false, "runtime", "disable_new_netns"),
		modules.Set(false, "runtime", "enable_debug"),
		modules.Set(false, "runtime", "enable_tracing"),
		modules.Set(false, "runtime", "enable_pprof"),
		modules.Set(none, "runtime", "experimental"),
		modules.Set(bootSeconds, "runtime", "create_container_timeout"),
	}
}

// render turns the release's Firecracker profile into the host's config.
func (r release) render(profile []byte) (string, error) {
	doc, err := modules.TOML.Parse(profile)
	if err != nil {
		return "", fmt.Errorf("the release's %s: %w", profileFile, err)
	}
	if hypervisors := doc.Keys("hypervisor"); !slices.Equal(hypervisors, []string{"firecracker"}) {
		return "", fmt.Errorf("the release's %s is for %q, and not for Firecracker alone", profileFile, hypervisors)
	}
	// Only these two are verified and protected.
	for _, want := range []modules.Setting{hypervisor("kernel", filepath.Join(paths.Kata, GuestKernel)), hypervisor("image", filepath.Join(paths.Kata, GuestImage))} {
		if got := doc.Get(want.Key...); got != want.Value {
			return "", fmt.Errorf("the release's %s sets %s to %s, and sbx installs only %s", profileFile, want.Name(), got, want.Value)
		}
	}
	doc, err = doc.With(r.pins()...)
	return modules.Header + string(doc.Text), err
}

func (r release) configResource() engine.Resource {
	return engine.Resource{ID: "kata.config", Stage: engine.Base, Plan: func(v *host.View) (*engine.Change, error) {
		change, err := r.planConfigFile(v)
		if err != nil {
			return nil, err
		}
		// Kata merges every entry of the config.d beside the file, after following a link.
		link, err := host.Stats.Get(v, paths.KataConfig)
		if err != nil {
			return nil, err
		}
		if link.Link != "" {
			return nil, fmt.Errorf("%s is a link to %s, and sbx has to own this file: remove the link", paths.KataConfig, link.Link)
		}
		fragments, err := host.Folders.Get(v, paths.KataDropIns)
		if err != nil {
			return nil, err
		}
		for _, name := range fragments {
			if err := modules.PlanRemoval(v, change, filepath.Join(paths.KataDropIns, name)); err != nil {
				return nil, err
			}
		}
		return change.OrNil(), nil
	}}
}

func (r release) planConfigFile(v *host.View) (*engine.Change, error) {
	// A bad manifest is ignored here, because kata.release reports and repairs it.
	m, _, _ := manifestFormat.Read(v, filepath.Join(r.dir(), manifestFile))
	profile, err := host.Files.Get(v, filepath.Join(r.dir(), profileFile))
	if err != nil {
		return nil, err
	}
	current, err := host.Files.Get(v, paths.KataConfig)
	if err != nil {
		return nil, err
	}
	change := &engine.Change{Action: result.Update}
	if contentDigest(profile) != m.Members[profileFile].SHA256 {
		change.Differs(paths.KataConfig, "", engine.Later)
	} else {
		content, err := r.render(profile.Data)
		if err != nil {
			return nil, err
		}
		planned, err := modules.File{Path: paths.KataConfig, Content: content}.Plan(v)
		if err != nil || planned == nil {
			return change, err
		}
		change = planned
	}
	// List each pin that differs, which tells the reader more than the file's digest does.
	doc, _ := modules.TOML.Parse(current.Data)
	for _, pin := range r.pins() {
		change.Differs(pin.Name(), doc.Get(pin.Key...), pin.Value)
	}
	if !current.Exists {
		change.Action, change.Diff = result.Create, ""
	}
	return change, nil
}
