//go:build linux

package lab

import (
	"strings"
	"testing"
	"time"

	"sbx/internal/config"
)

func TestOnlyAFlawedReleaseIsWaived(t *testing.T) {
	for version, want := range map[string]int{"4.1.0": 1, config.DefaultKataVersion: 0, standInVersion: 0} {
		text := Kata{Version: version}.HostConfig()
		if strings.Count(text, "waiver") != want || strings.Count(text, `waiver "kata.advisories"`) != want {
			t.Errorf("%s:\n%s", version, text)
		}
	}
}

func TestARehearsalWaivesItsOwnCPUAndNothingElse(t *testing.T) {
	declared := config.Config{Waivers: []config.Waiver{{Control: "host.mitigations", Expires: "2020-01-01"}, {Control: "host.smt"}}}
	got := (&Host{Kata: Kata{Version: "4.1.0"}}).Fit(declared, 0)
	if _, holds := got.Waiver("host.mitigations", time.Now()); !holds || len(got.Waivers) != 2 || got.Waivers[0] != declared.Waivers[1] {
		t.Errorf("got %+v from %+v", got.Waivers, declared.Waivers)
	}
}
