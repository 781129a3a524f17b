package hostcheck

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/modules"
)

// ksmGuard is the unit as an apply leaves it, in some state.
func ksmGuard(state string) fact {
	return func(v *host.View) {
		path := filepath.Join(paths.Units, ksmUnit.Name)
		ownFile(path, modules.Header+ksmUnit.Content+"\n[Install]\nWantedBy=multi-user.target\n")(v)
		host.Units.Seed(v, ksmUnit.Name, host.Unit{ActiveState: state, File: path}, nil)
		host.Folders.Seed(v, path+".d", nil, nil)
		host.Stats.Seed(v, filepath.Join(paths.Units, "multi-user.target.wants", ksmUnit.Name), host.Stat{Exists: true, Link: path}, nil)
	}
}

func TestKSMIsTurnedOffEachTimeThatItIsTurnedOn(t *testing.T) {
	path := filepath.Join(t.TempDir(), "run")
	turnOn := func() {
		if err := os.WriteFile(path, []byte("1"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	turnOn()
	ctx, stop := context.WithTimeout(t.Context(), 30*time.Second)
	defer stop()
	ended := make(chan error)
	go func() { ended <- KeepKSMOff(ctx, path) }()
	for round := range 3 {
		for value, _ := os.ReadFile(path); string(value) != "0"; value, _ = os.ReadFile(path) {
			if host.Sleep(ctx, 10*time.Millisecond) != nil {
				t.Fatalf("round %d: it stays at %q", round, value)
			}
		}
		turnOn()
	}
	stop()
	if err := <-ended; err != nil {
		t.Error(err)
	}
}
