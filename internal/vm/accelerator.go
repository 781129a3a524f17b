//go:build linux

package vm

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"time"
)

// accelerator is a way for QEMU to run the host.
type accelerator struct {
	name        string
	flags       []string
	bootTimeout time.Duration // for a boot
}

var (
	// Emulation gives the host a working /dev/kvm anywhere, but with a second vCPU its guests hang or reset it.
	// The features that are off only slow it: with erms, each copy of memory is emulated a byte at a time.
	emulation = accelerator{"emulation", []string{"-accel", "tcg", "-cpu", "max,la57=off,erms=off,smap=off,mpx=off,pku=off", "-smp", "1"}, bootTimeout}
	nestedKVM = accelerator{"nested KVM", []string{"-accel", "kvm", "-cpu", "host", "-smp", "2"}, time.Minute}
)

// accelerators lists those to try, in order.
func accelerators(tryKVM bool) []accelerator {
	if tryKVM && offersNesting(os.ReadFile) {
		return []accelerator{nestedKVM, emulation}
	}
	return []accelerator{emulation}
}

var virtualizationFlag = regexp.MustCompile(`(?m)^flags\s*:.*\b(vmx|svm)\b`)

// offersNesting does not go by /dev/kvm, which some machines have without the CPU feature. What cannot be read offers nothing.
func offersNesting(read func(path string) ([]byte, error)) bool {
	cpus, _ := read("/proc/cpuinfo")
	return virtualizationFlag.Match(cpus) && slices.ContainsFunc([]string{"kvm_intel", "kvm_amd"}, func(module string) bool {
		nested, _ := read("/sys/module/" + module + "/parameters/nested")
		return strings.ContainsAny(string(nested), "Y1")
	})
}
