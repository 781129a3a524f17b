//go:build linux

package docker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"slices"
	"testing"

	"github.com/containerd/errdefs"
	"github.com/google/go-cmp/cmp"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/api/types/system"

	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/testkit"
)

// decode reads a sample of the JSON in which Docker's API answers.
func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	testkit.Must(t, json.Unmarshal([]byte(text), &value))
	return value
}

func TestADaemonIsAskedOnlyIfItsUnitIsActive(t *testing.T) {
	errMute := errors.New("no answer")
	for name, c := range map[string]struct {
		unit          host.Unit
		unitErr, want error
	}{
		"absent":     {unit: host.Unit{LoadState: "not-found", ActiveState: "inactive"}, want: ErrNotInstalled},
		"stopped":    {unit: host.Unit{LoadState: "loaded", ActiveState: "inactive"}, want: ErrDown},
		"starting":   {unit: host.Unit{LoadState: "loaded", ActiveState: "activating"}, want: ErrDown},
		"unreadable": {unitErr: fs.ErrPermission, want: fs.ErrPermission},
		"active":     {unit: host.Unit{LoadState: "loaded", ActiveState: "active"}, want: errMute},
	} {
		// The view is not a seeded one, because that would never call the fact's function.
		v := host.NewView(t.Context())
		host.Units.Seed(v, paths.DockerUnit, c.unit, c.unitErr)
		asked := false
		_, err := daemonFact(func(context.Context) (int, error) {
			asked = true
			return 0, errMute
		}).Get(v)
		if !errors.Is(err, c.want) || asked != (name == "active") {
			t.Errorf("%s: got %v, asked: %t", name, err, asked)
		}
	}
}

func TestTheStoreAndRootlessModeAreReadFromInfo(t *testing.T) {
	for text, want := range map[string]Daemon{
		`{"ServerVersion": "27.1.1", "Driver": "devmapper", "DriverStatus": [["driver-type", "io.containerd.snapshotter.v1"]],
		  "CgroupDriver": "systemd", "DockerRootDir": "/srv", "Runtimes": {"runc": {}, "kata-fc": {}}, "LiveRestoreEnabled": true,
		  "Images": 2, "Containers": 3, "SecurityOptions": ["name=seccomp,profile=builtin"], "Containerd": {"Address": "/run/c.sock"}}`: {
			Version: "27.1.1", Driver: "devmapper", ContainerdStore: true, CgroupDriver: "systemd", Root: "/srv", Runtimes: []string{"kata-fc", "runc"},
			LiveRestore: true, Images: 2, Containers: 3, ContainerdSocket: "/run/c.sock",
		},
		`{"Driver": "devmapper", "DriverStatus": [["Pool Name", "docker"]]}`: {Driver: "devmapper"},
		`{"SecurityOptions": ["name=rootless"]}`:                             {Rootless: true},
		`{"SecurityOptions": ["name=apparmor", "name=userns"]}`:              {Rootless: true},
	} {
		if diff := cmp.Diff(want, daemonOf(decode[system.Info](t, text))); diff != "" {
			t.Error(diff)
		}
	}
}

func TestAListedContainerShowsItsStateAndItsNetworks(t *testing.T) {
	for text, want := range map[string]Listed{
		`{"Id": "1", "Names": ["/a"], "State": "running", "NetworkSettings": {"Networks": {"sbx": {}, "bridge": {}}}}`: {
			Container: Container{ID: "1", Name: "a", Networks: []string{"bridge", "sbx"}}, Up: true,
		},
		`{"State": "paused", "HostConfig": {"NetworkMode": "container:1"}}`: {Up: true, Joins: "1"},
		`{"State": "exited", "HostConfig": {"NetworkMode": "sbx"}}`:         {},
	} {
		if diff := cmp.Diff(want, listedOf(decode[container.Summary](t, text))); diff != "" {
			t.Error(diff)
		}
	}
}

func TestOnlyARunsIDMakesAContainerOurs(t *testing.T) {
	got := ForeignNames([]Container{{Name: "ours", Labels: map[string]string{RunLabel: "r1"}}, {Name: "bare"}, {Name: "empty", Labels: map[string]string{RunLabel: ""}}})
	if !slices.Equal(got, []string{"bare", "empty"}) {
		t.Errorf("got %q", got)
	}
}

func TestDetailsShowTheEndpointAndEveryHostFile(t *testing.T) {
	got := detailsOf(decode[container.InspectResponse](t, `{
		"State": {"Running": true}, "HostsPath": "/hosts", "ResolvConfPath": "/resolv", "HostnamePath": "/hostname", "Mounts": [{"Source": "/volume"}],
		"NetworkSettings": {"SandboxKey": "/netns/1", "Networks": {"sbx": {"IPAddress": "172.30.0.9", "MacAddress": "02:00:00:00:00:09"}}}}`))
	if want := "{true /netns/1 172.30.0.9 02:00:00:00:00:09 [/volume] [/hosts /resolv /hostname]}"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestANetworkKeepsAllItsSubnets(t *testing.T) {
	got := networkOf(decode[network.Summary](t, `{"Name": "sbx", "Driver": "bridge", "Internal": true, "IPAM": {"Config": [
		{"Subnet": "10.0.0.0/24"}, {"Subnet": "172.30.0.0/24", "Gateway": "172.30.0.1", "AuxiliaryAddresses": {"gate": "172.30.0.2"}}]}}`))
	if fmt.Sprint(got.Subnets) != "[10.0.0.0/24 172.30.0.0/24]" || got.Reserved["gate"] != netip.MustParseAddr("172.30.0.2") || !got.Internal || got.IPv6 {
		t.Errorf("got %+v", got)
	}
}

func TestAContainerGetsNothingThatReachesTheHost(t *testing.T) {
	for _, inMicroVM := range []bool{false, true} {
		options := ContainerSpec{NoSeccomp: inMicroVM, OOMExempt: inMicroVM, Slice: "run.slice", Memory: 7}.createOptions()
		c := options.HostConfig
		given := privileges(c)
		if len(given.Outer) > 0 || !slices.Contains(c.SecurityOpt, "no-new-privileges") || *c.Init || c.LogConfig.Type != "none" {
			t.Errorf("got %q in %+v", given.Outer, c)
		}
		if c.CgroupParent != "run.slice" || c.Memory != 7 || !slices.Equal(options.Config.Healthcheck.Test, []string{"NONE"}) {
			t.Errorf("got the limits %+v and the health check %v", c.Resources, options.Config.Healthcheck)
		}
		if (len(given.Inner) > 0) != inMicroVM || (c.OomScoreAdj < 0) != inMicroVM || (len(c.Ulimits) > 0) != inMicroVM {
			t.Errorf("in a microVM: %t; got %q in %+v", inMicroVM, given.Inner, c)
		}
	}
}

func TestOnlyNotFoundIsIgnored(t *testing.T) {
	if err := ignoreNotFound(fmt.Errorf("container: %w", errdefs.ErrNotFound)); err != nil {
		t.Errorf("got %v", err)
	}
	if err := ignoreNotFound(errdefs.ErrConflict); !errors.Is(err, errdefs.ErrConflict) {
		t.Errorf("got %v", err)
	}
}
