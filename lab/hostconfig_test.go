//go:build linux

package lab

import (
	"strings"
	"testing"

	"sbx/internal/config"
	"sbx/internal/vm"
)

func TestOnlyAFlawedReleaseIsWaived(t *testing.T) {
	for version, want := range map[string]int{"4.1.0": 1, config.DefaultKataVersion: 0, standInVersion: 0} {
		text := Kata{Kata: vm.Kata{Version: version}}.HostConfig()
		if strings.Count(text, "waiver") != want || strings.Count(text, `waiver "kata.advisories"`) != want {
			t.Errorf("%s:\n%s", version, text)
		}
	}
}
