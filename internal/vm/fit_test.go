//go:build linux

package vm

import (
	"testing"
	"time"

	"sbx/internal/config"
)

func TestScalingKeepsThePolicyAndDropsTheHostsDisk(t *testing.T) {
	cfg := Scale(config.Config{Docker: config.Docker{Version: "28"}, Storage: config.Storage{Device: "/dev/sdb"}, Scopes: []config.Scope{{Name: "a"}}}, 500*config.MiB+1)
	if len(cfg.Scopes) != 1 || cfg.Docker != (config.Docker{}) || cfg.Storage != (config.Storage{Size: 8 * 3024 * config.MiB, ContainerDisk: 3024 * config.MiB}) {
		t.Errorf("got %+v", cfg)
	}
}

func TestARehearsalWaivesItsOwnCPUAndNothingElse(t *testing.T) {
	declared := config.Config{Waivers: []config.Waiver{{Control: "host.mitigations", Expires: "2020-01-01"}, {Control: "host.smt"}}}
	got := (&Host{Kata: Kata{Version: "4.1.0"}}).Fit(declared, 0)
	if _, holds := got.Waiver("host.mitigations", time.Now()); !holds || len(got.Waivers) != 2 || got.Waivers[0] != declared.Waivers[1] {
		t.Errorf("got %+v from %+v", got.Waivers, declared.Waivers)
	}
}
