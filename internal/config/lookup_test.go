package config

import (
	"slices"
	"testing"
)

func TestAPoolIsInFilesUnlessItNamesADeviceOrAGroup(t *testing.T) {
	for storage, want := range map[Storage]bool{{Size: GiB}: true, {Device: "/dev/sdb"}: false, {VolumeGroup: "vg0"}: false} {
		if got := storage.InFiles(); got != want {
			t.Errorf("%+v: got %t", storage, got)
		}
	}
}

func TestAScopeIsFoundOnlyByItsWholeName(t *testing.T) {
	c := Config{Scopes: []Scope{{Name: "acme-2"}, {Name: "acme", Allow: []string{"a.test:443"}}}}
	if scope, found := c.Scope("acme"); !found || len(scope.Allow) != 1 {
		t.Errorf("got %+v, %t", scope, found)
	}
	if scope, found := c.Scope(""); found {
		t.Errorf("no name gave %+v", scope)
	}
}

func TestSpellingsOfOneModelAreListedOnce(t *testing.T) {
	got := CanonicalModels([]string{"claude-b[1m]", "us.anthropic.claude-a-v1:0", "claude-b", "claude-a", "claude-a@2027"})
	if want := []string{"claude-a", "claude-a-2027", "claude-b"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOnlyAnExactSizeIsNeverRounded(t *testing.T) {
	for size, want := range map[Size][2]string{
		2 * TiB:          {"2TiB", "2TiB"},
		1536 * MiB:       {"1536MiB", "1536MiB"},
		20*GiB + 512*MiB: {"20.5GiB", "20992MiB"},
		MiB + 512*KiB:    {"1.5MiB", "1572864 bytes"},
	} {
		if got := [2]string{size.String(), size.Exact()}; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
