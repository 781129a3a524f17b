package hostcheck

import (
	"fmt"
	"slices"
	"strings"

	"sbx/internal/config"
	"sbx/internal/control"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
)

// platformControls check what only a reboot or other hardware would change, so they only warn.
func platformControls() []control.Control {
	return []control.Control{
		{ID: "host.kernel", Expected: "the newest installed kernel is running, and on arm64 it is " + counterResetKernel + " or later",
			Reason: "KVM is part of the boundary, and a fix to it does nothing until the host boots it.",
			Remedy: "Upgrade the kernel, and reboot.", Check: checkKernel},
		{ID: "host.console", Expected: "the kernel writes only emergencies to a serial console",
			Reason: "A guest can provoke kernel messages, and the host stalls while a serial line takes them.",
			Remedy: "Boot with quiet loglevel=1.", Check: checkConsole},
		{ID: "host.ecc", Expected: "the kernel sees a memory controller that corrects errors",
			Reason: "Without ECC, a guest that hammers its own memory can flip bits in another's unnoticed.",
			Remedy: "Use ECC memory, and load its EDAC driver. On a cloud VM, ask the provider.", Check: checkECC},
	}
}

// counterResetKernel is the first version in which an arm64 guest does not read the host's own physical counter.
const counterResetKernel = "6.4"

func checkKernel(v *host.View) (result.Finding, error) {
	release, err := host.Files.Get(v, paths.KernelRelease)
	if err != nil {
		return result.Finding{}, err
	}
	installed, err := host.Folders.Get(v, paths.KernelModules)
	if err != nil {
		return result.Finding{}, err
	}
	// Some distributions count their fixes after a dash, as in 6.8.0-45.
	dotted := strings.NewReplacer("-", ".").Replace
	var problems []string
	for _, other := range installed {
		if config.CompareVersions(dotted(other), dotted(release.Text())) > 0 {
			problems = append(problems, other+" is installed, and "+release.Text()+" is running")
		}
	}
	machine, err := host.Machine.Get(v)
	if machine.Arch == "arm64" && config.CompareVersions(release.Text(), counterResetKernel) < 0 {
		problems = append(problems, release.Text()+" shows guests the host's counter")
	}
	return control.WarnedIfAny(problems, release.Text()), err
}

func checkConsole(v *host.View) (result.Finding, error) {
	consoles, err := host.Files.Get(v, paths.Consoles)
	if err != nil {
		return result.Finding{}, err
	}
	levels, err := host.Files.Get(v, paths.ConsoleLevels)
	if err != nil {
		return result.Finding{}, err
	}
	var level int
	if _, err := fmt.Sscan(levels.Text(), &level); err != nil {
		return result.Warned("the kernel gives no log level in %s", paths.ConsoleLevels), nil
	}
	if !strings.Contains(consoles.Text(), "ttyS") && !strings.Contains(consoles.Text(), "ttyAMA") {
		return result.Passed("no serial console"), nil
	}
	judge := result.Passed
	if level > 1 {
		judge = result.Warned
	}
	return judge("a serial console, at log level %d", level), nil
}

func checkECC(v *host.View) (result.Finding, error) {
	names, err := host.Folders.Get(v, paths.MemoryControllers)
	if !slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, "mc") }) {
		return result.Warned("none is in %s", paths.MemoryControllers), err
	}
	return result.Passed("EDAC reports one"), err
}
