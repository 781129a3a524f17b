package kata

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"sbx/internal/control"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/modules"
)

// overrideControls cover the ways to change what Kata does without touching a file that sbx manages.
func overrideControls() []control.Control {
	return []control.Control{
		{ID: "kata.paths", Expected: "only root can change a folder on the way to Kata, its config, sbx, the jails or the network namespaces",
			Reason: "Whoever can write a parent folder can swap what root then runs or mounts.",
			Remedy: "Give each one named to root with chown, and run chmod go-w on it.", Check: checkPaths},
		{ID: "kata.environment", Expected: "containerd has no " + configVariable + ", in its unit or its process",
			Reason: "The shim inherits it, and may then load a config that sbx has not checked.",
			Remedy: "Take it out of containerd's unit, run systemctl daemon-reload, and restart containerd.", Check: checkEnvironment},
		{ID: "kata.dan", Expected: "the folder that dan_conf names is empty",
			Reason: "A file there replaces a guest's network with host interfaces that have no port filter.",
			Remedy: "Remove the files, and find out what wrote them.", Check: checkDirectNetworks},
		{ID: "kata.kernel_params", Expected: "the guest kernel's parameters open no console, and replace no part of its start-up",
			Reason: "They can give a root shell in the guest outside its container, or expose the VMM's serial device.",
			Remedy: "Run sbx apply. If the release itself ships them, pin another.", Check: checkKernelParams},
	}
}

func checkPaths(v *host.View) (result.Finding, error) {
	// Only folders are checked here. The files in them have controls of their own, which an apply can fix.
	problems, err := modules.WritableByOthers(v,
		filepath.Join(paths.Kata, filepath.Dir(shimFile)), filepath.Join(paths.Kata, guestDir), paths.KataDropIns,
		filepath.Dir(paths.Binary), filepath.Dir(paths.State), paths.Units,
		paths.KataJails, paths.KataNetworks, paths.Namespaces, paths.DockerNamespaces)
	return control.FailedIfAny(problems, "all are root's alone"), err
}

const configVariable = "KATA_CONF_FILE"

func checkEnvironment(v *host.View) (result.Finding, error) {
	unit, err := host.UnitProperties.Get(v, paths.ContainerdUnit)
	if err != nil {
		return result.Finding{}, err
	}
	environment, err := host.ServiceFile(v, paths.ContainerdUnit, "environ")
	if err != nil {
		return result.Finding{}, err
	}
	var problems []string
	report := func(where string, assignments []string) {
		if slices.ContainsFunc(assignments, func(line string) bool {
			name, _, _ := strings.Cut(line, "=")
			return strings.TrimSpace(name) == configVariable
		}) {
			problems = append(problems, configVariable+" is set in "+where)
		}
	}
	report("the running containerd", host.SplitNUL(environment))
	report(paths.ContainerdUnit, unit["Environment"])
	for _, path := range unit["EnvironmentFiles"] {
		// systemd lists each path with a flag that says whether it may be missing. Skip those flags.
		if filepath.IsAbs(path) {
			file, err := host.Files.Get(v, path)
			if err != nil {
				return result.Finding{}, err
			}
			report(path, strings.Split(file.Text(), "\n"))
		}
	}
	return control.FailedIfAny(problems, "it is not set"), nil
}

// ConfigFile is Kata's config as it is on disk. The control kata.config refuses any fragment beside it.
var ConfigFile = &modules.ForeignFile{Path: paths.KataConfig, Syntax: modules.TOML}

// configString returns a string from Kata's config on disk, or "" if the key is not set.
func configString(v *host.View, key ...string) (text string, err error) {
	doc, err := ConfigFile.Read(v)
	if value := doc.Get(key...); err == nil && value != "" {
		err = json.Unmarshal([]byte(value), &text)
	}
	return text, err
}

func checkDirectNetworks(v *host.View) (result.Finding, error) {
	dir, err := configString(v, "runtime", "dan_conf")
	if err != nil {
		return result.Finding{}, err
	}
	dir = cmp.Or(dir, paths.KataNetworks)
	names, err := host.Folders.Get(v, dir)
	if len(names) > 0 {
		return result.Failed("%s holds %s", dir, strings.Join(names, ", ")), err
	}
	return result.Passed("nothing is in %s", dir), err
}

func checkKernelParams(v *host.View) (result.Finding, error) {
	params, err := configString(v, "hypervisor", "firecracker", "kernel_params")
	return control.FailedIfAny(DangerousParams(params), cmp.Or(params, "none")), err
}

var dangerousParams = []string{
	"agent.debug_console", "agent.debug_console_vport", "agent.devmode", "agent.config_file", "console", "earlycon",
	"init", "rdinit", "systemd.unit", "systemd.wants", "systemd.run", "systemd.debug_shell", "nokaslr", "mitigations=off",
}

// DangerousParams picks from a guest kernel's command line what weakens the guest.
func DangerousParams(line string) []string {
	const defaultTarget = "systemd.unit=kata-containers.target"
	var found []string
	for param := range strings.FieldsSeq(strings.ReplaceAll(line, `"`, "")) {
		name, _, _ := strings.Cut(param, "=")
		name = strings.ReplaceAll(name, "-", "_") // the kernel and systemd take either
		if param != defaultTarget && (slices.Contains(dangerousParams, name) || slices.Contains(dangerousParams, param)) {
			found = append(found, "the kernel parameter "+param)
		}
	}
	return found
}
