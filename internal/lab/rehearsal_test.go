//go:build linux

package lab

import (
	"testing"

	"sbx/internal/config"
)

func TestNestingNeedsTheCPUFlagAndTheModulesConsent(t *testing.T) {
	for offer, want := range map[[2]string]bool{{"flags\t: fpu svm", "1\n"}: true, {"flags\t: vmx", "Y\n"}: true, {"flags\t: vmx", "N\n"}: false, {"flags\t: fpu svm_lock", "1\n"}: false} {
		if got := offersNesting(func(path string) ([]byte, error) {
			if path == "/proc/cpuinfo" {
				return []byte(offer[0]), nil
			}
			return []byte(offer[1]), nil
		}); got != want {
			t.Errorf("%q: got %v", offer, got)
		}
	}
}

func TestScalingKeepsThePolicyAndDropsTheHostsDisk(t *testing.T) {
	cfg := scaled(config.Config{Docker: config.Docker{Version: "28"}, Storage: config.Storage{Device: "/dev/sdb"}, Scopes: []config.Scope{{Name: "a"}}}, 500*config.MiB+1)
	if len(cfg.Scopes) != 1 || cfg.Docker != (config.Docker{}) || cfg.Storage != (config.Storage{Size: 8 * 3024 * config.MiB, ContainerDisk: 3024 * config.MiB}) {
		t.Errorf("got %+v", cfg)
	}
}
