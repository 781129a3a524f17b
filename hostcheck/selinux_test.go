package hostcheck

import (
	"strings"
	"testing"

	"sbx/internal/result"
)

func TestSELinuxMayEnforceNeitherNowNorAtTheNextBoot(t *testing.T) {
	const stock = "# SELINUX= can take one of these three values:\n#     enforcing - SELinux security policy is enforced.\n"
	for _, c := range []struct {
		enforce, config, commandLine string
		want                         result.Finding
	}{
		{"1", stock + "SELINUX=permissive\n", "ro", result.Failed("is enforcing")},
		{"0", stock + "SELINUX=enforcing\nSELINUXTYPE=targeted\n", "ro", result.Failed("next boot")},
		{"0", "SELINUX= Enforcing\r\n", "ro", result.Failed("next boot")},
		{"0", "SELINUX=permissive\n", "ro enforcing=1", result.Failed("next boot")},
		{"0", "SELINUX=enforcing\n", "ro enforcing=0", result.Passed("permissive")},
		{"0", stock + "#SELINUX=enforcing\nSELINUX=permissive\nSELINUX=enforcing\n", "ro", result.Passed("permissive")},
		{"0", "", "ro", result.Passed("permissive")},
	} {
		got, err := checkSELinux(goodHost(file(selinuxSwitch, c.enforce), file(selinuxConfig, c.config), file(kernelCommandLine, c.commandLine)))
		if err != nil || got.Status != c.want.Status || !strings.Contains(got.Found, c.want.Found) {
			t.Errorf("%+v: got %+v, %v", c, got, err)
		}
	}
}
