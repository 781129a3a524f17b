//go:build linux

package vm

import "testing"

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
