package proxies

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/internal/testkit"
	"sbx/modules"
	"sbx/proxies/gate"
	"sbx/proxies/store"
)

func hostConfig(entries ...string) config.Config {
	cfg := scope(entries...)
	cfg.Network.Subnet = testSubnet
	cfg.Credentials = []config.Credential{{Name: "main", Kind: config.APIKey}}
	return cfg
}

const (
	testPID    = 77
	secretFile = paths.Secrets + "/main.json"
)

func seedFile(v *host.View, path, content string, mode os.FileMode) {
	host.Files.Seed(v, path, host.File{Exists: true, Data: []byte(content), Mode: mode, UID: os.Geteuid()}, nil)
}

func seedFolder(v *host.View, path string, mode os.FileMode) {
	for _, form := range []string{path, path + "/"} {
		host.Stats.Seed(v, form, host.Stat{Exists: true, Mode: mode, UID: os.Geteuid()}, nil)
	}
}

func unitFile(unit modules.Unit) string {
	return modules.Header + unit.Content + "\n[Install]\nWantedBy=multi-user.target\n"
}

// convergedView is a host on which cfg has been applied.
func convergedView(cfg config.Config) *host.View {
	v, policy := host.SeededView(), store.NewPolicy(cfg)
	seedFile(v, paths.ProxyPolicy, policy.String(), 0o644)
	seedFile(v, paths.AppliedPolicy, policy.String(), 0o600)
	seedFile(v, secretFile, `{"format":"credential","version":1,"data":{"kind":"api_key","secret":"hush"}}`, 0o600)
	host.Stats.Seed(v, secretFile, host.Stat{Type: unix.S_IFREG, Mode: 0o600, UID: os.Geteuid()}, nil)
	host.Folders.Seed(v, paths.Secrets, []string{"main.json"}, nil)
	seedFolder(v, paths.ProxyState, 0o700)
	seedFolder(v, paths.Secrets, 0o700)
	seedFolder(v, paths.Units, 0o755)
	for _, path := range []string{paths.Binary, fmt.Sprintf("/proc/%d/exe", testPID)} {
		fileIDs.Seed(v, path, fileID{1, 1}, nil)
	}
	for _, d := range daemons {
		for _, unit := range []modules.Unit{d.socketUnit(cfg), d.serviceUnit()} {
			path := filepath.Join(paths.Units, unit.Name)
			seedFile(v, path, unitFile(unit), 0o644)
			host.Folders.Seed(v, path+".d", nil, nil)
			host.Stats.Seed(v, paths.Units+"/multi-user.target.wants/"+unit.Name, host.Stat{Exists: true, Link: path}, nil)
			host.Units.Seed(v, unit.Name, host.Unit{ActiveState: "active"}, nil)
		}
		for _, folder := range slices.Concat(d.reads, d.writes) {
			seedFolder(v, folder, 0o755)
			fileIDs.Seed(v, folder, fileID{1, 2}, nil)
			fileIDs.Seed(v, fmt.Sprintf("/proc/%d/root%s", testPID, folder), fileID{1, 2}, nil)
		}
		host.MainPIDs.Seed(v, d.service(), testPID, nil)
		host.UnitProperties.Seed(v, d.service(), d.soundProperties(), nil)
		seedFile(v, statusPath, confinedStatus, 0o444)
		host.Stats.Seed(v, d.localSocket(), host.Stat{Type: unix.S_IFSOCK, Mode: 0o600, UID: os.Geteuid()}, nil)
		gateListeners.Seed(v, d.address(cfg), true, nil)
		loadedStates.Seed(v, d.proxy(), gate.State{Policy: policy}, nil)
	}
	return v
}

// outcome gives a plan's changes, each with its restarts and costs, and the controls that do not pass.
func outcome(t *testing.T, v *host.View, cfg config.Config) (plan, controls string) {
	domain := Domain(cfg)
	var changes, unmet []string
	for _, resource := range domain.Resources {
		change, err := resource.Plan(v)
		testkit.Must(t, err)
		if change == nil {
			continue
		}
		if strings.Contains(fmt.Sprintf("%v %s %s", change.Fields, change.Diff, fmt.Sprint(change.Undo)), "hush") {
			t.Errorf("%s shows a secret", resource.ID)
		}
		words := append([]string{resource.ID}, change.Restarts...)
		for _, cost := range change.Costs {
			words = append(words, fmt.Sprintf("(%s: %s)", cost.Kind, cost.Detail))
		}
		changes = append(changes, strings.Join(words, " "))
	}
	for _, control := range domain.Controls {
		if judged := control.Judge(v); judged.Status != result.Pass {
			unmet = append(unmet, fmt.Sprint(judged.ID, ":", judged.Status))
		}
	}
	return strings.Join(changes, "; "), strings.Join(unmet, " ")
}

func TestEachBreakShowsAsItselfAndFailsAControl(t *testing.T) {
	cfg, wider := hostConfig("a.test:443"), store.NewPolicy(hostConfig("a.test:443", "b.test:443"))
	for name, c := range map[string]struct {
		spoil          func(*host.View)
		plan, controls string
	}{
		"nothing": {func(*host.View) {}, "", ""},
		"service stopped": {func(v *host.View) {
			host.Units.Seed(v, "sbx-egress.service", host.Unit{ActiveState: "inactive"}, nil)
			loadedStates.Seed(v, store.Egress, gate.State{}, errors.New("asking would start it"))
		}, "unit.sbx-egress.service sbx-egress.service", "proxies.egress:fail"},
		"unit edited": {
			func(v *host.View) { seedFile(v, paths.Units+"/sbx-keeper.service", "[Service]\n", 0o644) },
			"unit.sbx-keeper.service sbx-keeper.service", "proxies.keeper:fail",
		},
		"socket in an old namespace": {
			func(v *host.View) { gateListeners.Seed(v, credentialDaemon.address(cfg), false, nil) },
			"proxies.credential.live sbx-credential.socket sbx-credential.service", "proxies.credential:fail",
		},
		"control socket open to all": {
			func(v *host.View) {
				host.Stats.Seed(v, egressDaemon.localSocket(), host.Stat{Type: unix.S_IFSOCK, Mode: 0o666, UID: os.Geteuid()}, nil)
			},
			"proxies.egress.live sbx-egress.socket sbx-egress.service", "proxies.egress:fail",
		},
		"keeper's socket removed": {
			func(v *host.View) { host.Stats.Seed(v, paths.KeeperSocket, host.Stat{}, nil) },
			"proxies.keeper.live sbx-keeper.socket sbx-keeper.service", "proxies.keeper:fail",
		},
		"no answer": {
			func(v *host.View) { loadedStates.Seed(v, store.Egress, gate.State{}, errors.New("timed out")) },
			"proxies.egress.live sbx-egress.socket sbx-egress.service", "proxies.egress:fail",
		},
		"older binary": {
			func(v *host.View) { fileIDs.Seed(v, paths.Binary, fileID{1, 9}, nil) },
			"proxies.keeper.live sbx-keeper.service; proxies.credential.live sbx-credential.service; proxies.egress.live sbx-egress.service",
			"proxies.keeper:fail proxies.credential:fail proxies.egress:fail",
		},
		"log folder made anew": {
			func(v *host.View) { fileIDs.Seed(v, paths.ProxyLogs("egress"), fileID{1, 9}, nil) },
			"proxies.egress.live sbx-egress.service", "proxies.egress:fail",
		},
		"policy file widened": {func(v *host.View) { seedFile(v, paths.ProxyPolicy, wider.String(), 0o644) }, "proxies.policy", "proxies.policy:fail"},
		"policy file emptied": {func(v *host.View) { seedFile(v, paths.ProxyPolicy, "", 0o644) }, "proxies.policy", "proxies.policy:fail"},
		"another list loaded": {func(v *host.View) { loadedStates.Seed(v, store.Egress, gate.State{Policy: wider}, nil) }, "proxies.policy", "proxies.policy:fail"},
		"folder open to all":  {func(v *host.View) { seedFolder(v, paths.ProxyState, 0o755) }, "proxies.folder", "proxies.files:fail"},
		"secret open to all": {func(v *host.View) {
			host.Stats.Seed(v, secretFile, host.Stat{Type: unix.S_IFREG, Mode: 0o644, UID: os.Geteuid()}, nil)
		}, "proxies.secrets", "proxies.files:fail"},
		"credential not given": {func(v *host.View) { host.Files.Seed(v, secretFile, host.File{}, nil) }, "", "proxies.secrets:warn"},
	} {
		v := convergedView(cfg)
		c.spoil(v)
		if plan, controls := outcome(t, v, cfg); plan != c.plan || controls != c.controls {
			t.Errorf("%s: planned %q, and %q did not pass", name, plan, controls)
		}
	}
}

func TestOnlyAWiderPolicyCostsAndNoneRestarts(t *testing.T) {
	applied := hostConfig("*.a.test:443", "10.0.0.0/16:80")
	for want, next := range map[string]config.Config{
		"proxies.policy": hostConfig("x.a.test:443", "10.0.3.0/24:80"),
		"proxies.policy (widen: scope acme gains 10.0.0.0/8:80, a.test:443)": hostConfig("*.a.test:443", "a.test:443", "10.0.0.0/8:80"),
	} {
		v := convergedView(applied)
		seedFile(v, paths.ProxyPolicy, store.NewPolicy(next).String(), 0o644) // an edit by hand does not make it applied
		if plan, _ := outcome(t, v, next); plan != want {
			t.Errorf("planned %q, want %q", plan, want)
		}
	}

	first := convergedView(applied)
	host.Files.Seed(first, paths.ProxyPolicy, host.File{}, nil)
	host.Files.Seed(first, paths.AppliedPolicy, host.File{}, nil)
	if plan, _ := outcome(t, first, applied); plan != "proxies.policy" {
		t.Errorf("the first apply planned %q", plan)
	}

	pinned := hostConfig("*.a.test:443", "10.0.0.0/16:80")
	pinned.Credentials[0].Models = []string{model}
	if plan, _ := outcome(t, convergedView(pinned), applied); !strings.Contains(plan, "widen: credential main") {
		t.Errorf("unpinning planned %q", plan)
	}
}

func TestStatusShowsTheLoadedListNotTheConfigs(t *testing.T) {
	v, cfg := convergedView(hostConfig("loaded.test:443")), hostConfig("a.test:443")
	state := must(Status(v, cfg))
	if !slices.Equal(state.Scopes["acme"], []string{"loaded.test:443"}) || !strings.HasPrefix(state.Credentials[0].Fingerprint, "sha256:") {
		t.Errorf("got %+v", state)
	}
	host.Units.Seed(v, egressDaemon.service(), host.Unit{ActiveState: "failed"}, nil)
	if state := must(Status(v, cfg)); state.Running || len(state.Scopes) > 0 {
		t.Errorf("with the proxy down: got %+v", state)
	}
}

func TestSystemdRatesEachServiceTwoOrLower(t *testing.T) {
	if _, err := exec.LookPath("systemd-analyze"); err != nil {
		t.Skip("needs systemd-analyze")
	}
	for _, d := range daemons {
		dir := t.TempDir()
		for _, unit := range []modules.Unit{d.socketUnit(hostConfig()), d.serviceUnit()} {
			testkit.Must(t, os.WriteFile(filepath.Join(dir, unit.Name), []byte(unitFile(unit)), 0o644))
		}
		output, err := exec.Command("systemd-analyze", "security", "--offline=true", "--threshold=20", filepath.Join(dir, d.service())).CombinedOutput()
		if err != nil || strings.Contains(string(output), dir) { // it names the file of a line that it ignores
			t.Errorf("%s: %v\n%s", d.service(), err, output)
		}
		_, rating, _ := strings.Cut(string(output), "Overall")
		t.Log(strings.TrimSpace(rating))
	}
}
