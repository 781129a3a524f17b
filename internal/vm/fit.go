//go:build linux

package vm

import (
	"slices"
	"time"

	"sbx/internal/config"
)

// Fit scales a config down to the VM, with room on each guest's disk for an image that is this large when packed.
func (h *Host) Fit(cfg config.Config, packedImage config.Size) config.Config {
	cfg.Kata.Source = h.Kata.URL()
	return withCPUWaived(Scale(cfg, packedImage))
}

// withCPUWaived replaces any waiver of the real host's CPU flaws. The VM's CPU is emulated, or hides its microcode.
func withCPUWaived(cfg config.Config) config.Config {
	waiver := config.Waiver{Control: "host.mitigations", Reason: "The CPU of a disposable VM says nothing of the host's", Expires: time.Now().AddDate(0, 0, 7).Format(time.DateOnly)}
	cfg.Waivers = slices.DeleteFunc(slices.Clone(cfg.Waivers), func(w config.Waiver) bool { return w.Control == waiver.Control })
	cfg.Waivers = append(cfg.Waivers, waiver)
	return cfg
}

// Scale gives a config the sizes that fit the VM.
func Scale(cfg config.Config, packedImage config.Size) config.Config {
	cfg.Kata.VCPUs, cfg.Kata.Memory = 1, 512*config.MiB
	cfg.Agents = config.Agents{Concurrent: 2, Memory: 768 * config.MiB}
	cfg.Docker = config.Docker{} // the VM's apt has one version of each package
	disk := config.GiB + 4*packedImage/config.MiB*config.MiB
	cfg.Storage = config.Storage{Size: min(8*disk, 24*config.GiB), ContainerDisk: min(disk, 12*config.GiB)}
	return cfg
}
