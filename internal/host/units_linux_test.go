package host

import (
	"errors"
	"io/fs"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"
)

func TestAUnitIsReadFromItsProperties(t *testing.T) {
	got := unitOf(map[string]any{
		"LoadState": "loaded", "ActiveState": "active", "UnitFileState": "enabled", "NeedDaemonReload": true, "FragmentPath": "/a.service",
		"DropInPaths": []string{"/a.conf"}, "TriggeredBy": []string{"a.socket"}, "After": []string{"b.service"},
		"InvocationID": []byte{0x0a, 0xff}, "ActiveEnterTimestamp": uint64(2_000_000),
	})
	want := Unit{
		LoadState: "loaded", ActiveState: "active", FileState: "enabled", NeedsReload: true, File: "/a.service",
		DropIns: []string{"/a.conf"}, TriggeredBy: []string{"a.socket"}, After: []string{"b.service"},
		InvocationID: "0aff", ActiveSince: time.Unix(2, 0),
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAUnitInTransitionIsNeitherActiveNorGone(t *testing.T) {
	for state, want := range map[string]struct{ active, gone bool }{
		"active": {active: true}, "reloading": {active: true}, "inactive": {gone: true}, "failed": {gone: true}, "activating": {}, "deactivating": {},
	} {
		if u := (Unit{ActiveState: state}); u.Active() != want.active || u.Gone() != want.gone {
			t.Errorf("%s: active %t, gone %t", state, u.Active(), u.Gone())
		}
	}
}

func TestAServicesFileIsEmptyOnlyIfItsProcessIsGone(t *testing.T) {
	for name, c := range map[string]struct {
		pid              int
		readErr, wantErr error
		want             []string
	}{
		"running":    {pid: 7, want: []string{"dockerd", "-H"}},
		"stopped":    {},
		"just ended": {pid: 7, readErr: unix.ESRCH},
		"unreadable": {pid: 7, readErr: fs.ErrPermission, wantErr: fs.ErrPermission},
	} {
		v := SeededView()
		MainPIDs.Seed(v, "a.service", c.pid, nil)
		Files.Seed(v, "/proc/7/cmdline", File{Data: []byte("dockerd\x00-H\x00")}, c.readErr)
		text, err := ServiceFile(v, "a.service", "cmdline")
		if !errors.Is(err, c.wantErr) || err == nil && !slices.Equal(SplitNUL(text), c.want) {
			t.Errorf("%s: got %q, %v", name, text, err)
		}
	}
}
