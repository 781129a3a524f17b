package hostcheck

import (
	"strings"

	"sbx/internal/control"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
)

// hardeningControls check the side channels between guests. sbx only reports those that need a change to the boot loader or fstab.
func hardeningControls() []control.Control {
	return []control.Control{
		{ID: "host.ksm", Expected: "same-page merging is off, and is kept off",
			Reason: "Merged pages let one guest learn by timing what another holds in memory.",
			Remedy: control.RemedyApply, Check: checkKSM},
		{ID: "host.smt", Expected: "SMT is off",
			Reason: "Threads of one core share caches and buffers, which leak between guests.",
			Remedy: "Boot with nosmt, or turn it off in the firmware.", Check: checkSMT},
		{ID: "host.swap", Expected: "no swap",
			Reason: "A guest's memory that was swapped out stays on the disk after its run.",
			Remedy: "Run swapoff -a and take swap out of /etc/fstab.", Check: checkSwap},
		{ID: "host.mitigations", Expected: "the kernel mitigates each CPU flaw that crosses a VM's boundary",
			Reason: "An open CPU flaw lets a guest read memory across the VM boundary.",
			Check:  checkMitigations,
			Remedy: "Update the microcode and the kernel, take mitigations=off and its like off the kernel's command line, and reboot."},
	}
}

func checkSMT(v *host.View) (result.Finding, error) {
	active, err := host.Files.Get(v, paths.CPUs+"/smt/active")
	if active.Text() == "1" {
		return result.Warned("on: a guest shares cores with its neighbours"), err
	}
	return result.Passed("off"), err
}

func checkSwap(v *host.View) (result.Finding, error) {
	swaps, err := host.Files.Get(v, "/proc/swaps")
	if areas := strings.Count(swaps.Text(), "\n"); areas > 0 {
		return result.Warned("%s in use", result.Count(areas, "swap area")), err
	}
	return result.Passed("none"), err
}
