//go:build linux

package docker

import (
	"strings"
	"testing"
)

func TestANewImageNeedsANameThatCanCarryATag(t *testing.T) {
	for name, suffix := range map[string]string{"tools": "/library/tools:latest", "acme/tools:1": "/acme/tools:1"} {
		if full, err := FullName(name); err != nil || !strings.HasSuffix(full, suffix) {
			t.Errorf("%q gave %q, %v", name, full, err)
		}
	}
	for _, name := range []string{"", "acme/Tools", "two words", "tools:", "tools@sha256:" + strings.Repeat("a", 64)} {
		if full, err := FullName(name); err == nil {
			t.Errorf("%q gave %q", name, full)
		}
	}
}
