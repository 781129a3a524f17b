package hostcheck

import (
	"regexp"
	"slices"

	"sbx/internal/control"
	"sbx/internal/host"
	"sbx/internal/result"
)

const (
	selinuxSwitch = "/sys/fs/selinux/enforce"
	selinuxConfig = "/etc/selinux/config"
)

var selinuxRequirement = control.Control{
	ID: "host.selinux", Expected: "SELinux is permissive or off, now and after a reboot",
	Reason: "sbx ships no SELinux policy for its units, Kata's shim or Firecracker, and a denial would stop an apply half way.",
	Remedy: "Run setenforce 0, and set SELINUX=permissive in " + selinuxConfig + ". With a policy of your own for them, waive host.selinux.",
	Check:  checkSELinux,
}

// selinuxMode matches the line that libselinux uses: the first that names a mode, in upper or lower case.
var selinuxMode = regexp.MustCompile(`(?m)^SELINUX=[ \t]*(?i:(enforcing)|permissive|disabled)`)

func checkSELinux(v *host.View) (result.Finding, error) {
	enforce, err := host.Files.Get(v, selinuxSwitch)
	if err != nil || !enforce.Exists {
		return result.Passed("off"), err
	}
	if enforce.Text() != "0" {
		return result.Failed("SELinux is enforcing"), nil
	}
	if atBoot, err := enforcesAtBoot(v); err != nil || atBoot {
		return result.Failed("SELinux is permissive only until the next boot"), err
	}
	return result.Passed("permissive"), nil
}

// enforcesAtBoot reports whether SELinux will enforce after a reboot. As in libselinux, the kernel's command line overrides the config.
func enforcesAtBoot(v *host.View) (bool, error) {
	arguments, err := kernelArguments(v)
	if err != nil {
		return false, err
	}
	for _, argument := range slices.Backward(arguments) {
		if argument == "enforcing=0" || argument == "enforcing=1" {
			return argument == "enforcing=1", nil
		}
	}
	config, err := host.Files.Get(v, selinuxConfig)
	mode := selinuxMode.FindSubmatch(config.Data)
	return mode != nil && mode[1] != nil, err
}
