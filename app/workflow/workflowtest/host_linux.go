// Package workflowtest gives the workflows a host on which to test their decisions.
// It plays no daemon: it has one resource and a few controls of its own, and notes what is asked of the rest.
package workflowtest

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"sbx/app/workflow"
	"sbx/devmapper"
	"sbx/hcl"
	"sbx/internal/config"
	"sbx/internal/docker"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/internal/testkit"
	"sbx/kata"
	"sbx/proxies/secret"
	"sbx/proxies/store"
	"sbx/runs/capacity"
	"sbx/runs/record"
)

// The controls of the test host, one of each kind.
const (
	Requirement = "host.kvm"
	Containment = "network.ports"
	Capacity    = "pool.health"
	Ordinary    = kata.ReleaseControl
)

// Host is a folder, a clock and a record of what was asked of the daemons. A test changes its fields between workflows.
type Host struct {
	workflow.Host
	// Findings are those of controls, by id. Any other passes.
	Findings map[string]result.Finding
	// Probe is the finding of the escape test.
	Probe result.Finding
	// Unbootable is a version of Kata on which no guest boots.
	Unbootable string
	// Costs are those of installing a version of Kata.
	Costs   []result.Cost
	Flushed bool // the firewall
	// Seed adds to each view.
	Seed func(*host.View)

	t       *testing.T
	mu      sync.Mutex
	skipped time.Duration
	effects []string
	said    strings.Builder
}

// New gives a host that has never been applied.
func New(t *testing.T) *Host {
	h := &Host{t: t, Findings: map[string]result.Finding{}, Probe: result.Passed("held"), Seed: func(*host.View) {}}
	h.Host = workflow.Host{
		Root: paths.Root(t.TempDir()), IsRoot: true, Now: h.now, Sleep: h.sleep, Observe: h.observe, Assemble: h.assemble, Escape: h.escape,
		UnitOf: func(run record.Run) workflow.Unit { return unit{run, h} },
		Bake: func(_ context.Context, job config.Job, cfg config.Config) (record.Spec, error) {
			return record.Spec{Name: job.Name, Job: job, Host: cfg, Baked: []string{""}}, nil
		},
		HoldImages:   func(context.Context, []record.Spec) error { return nil },
		StoreDigests: func() error { return nil },
		LoadFirewall: func(context.Context) error {
			h.Flushed = false
			h.did("load the firewall")
			return nil
		},
	}
	self, err := os.Executable()
	testkit.Must(t, err)
	testkit.Must(t, os.MkdirAll(filepath.Dir(h.Root.Join(paths.Binary)), 0o700))
	testkit.Must(t, os.Symlink(self, h.Root.Join(paths.Binary)))
	h.Write(paths.MachineID, "0123456789abcdef\n")
	return h
}

// Write replaces one of the host's files.
func (h *Host) Write(path, text string) {
	testkit.Must(h.t, host.WriteFile(h.Root.Join(path), strings.NewReader(text), 0o600))
}

// Configure writes the host's config, which pins a version of Kata and has further blocks.
func (h *Host) Configure(kataVersion, blocks string) {
	digest := sha256.Sum256([]byte(kataVersion))
	h.Write(paths.Config+"/host.hcl", fmt.Sprintf("kata {\nversion = %q\nsha256 = \"%x\"\n}\n%s\n", kataVersion, digest, blocks))
}

// Skip moves the clock on.
func (h *Host) Skip(d time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.skipped += d
}

func (h *Host) now() time.Time {
	h.mu.Lock()
	defer h.mu.Unlock()
	return time.Now().Add(h.skipped)
}

func (h *Host) sleep(ctx context.Context, d time.Duration) error {
	h.Skip(d)
	return ctx.Err()
}

func (h *Host) did(effect string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.effects = append(h.effects, effect)
}

// Effects lists what was asked of the daemons since the last call.
func (h *Host) Effects() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	effects := strings.Join(h.effects, ", ")
	h.effects = nil
	return effects
}

// observe gives a view in which the host's folder is the whole filesystem, and the machine is large and idle.
func (h *Host) observe(ctx context.Context) *host.View {
	v := host.SeededViewWithin(ctx)
	seedUnder(h.Root, v, host.Files)
	seedUnder(h.Root, v, host.Folders)
	seedUnder(h.Root, v, host.Stats)
	host.Digests.SeedAll(v, func(string) (string, error) { return "same", nil })
	host.MainPIDs.SeedAll(v, func(string) (int, error) { return 0, nil })
	host.Units.SeedAll(v, func(string) (host.Unit, error) { return host.Unit{ActiveState: "inactive"}, nil })
	host.Filesystems.SeedAll(v, func(string) (host.Filesystem, error) { return host.Filesystem{Total: 1 << 40, Free: 1 << 40}, nil })
	host.Programs.SeedAll(v, func(string) (string, error) { return "", nil })
	host.Jobs.Seed(v, nil, nil)
	host.Machine.Seed(v, config.Machine{Arch: "amd64", CPUs: 16, Memory: 128 * config.GiB, Hostname: "test"}, nil)
	host.AvailableMemory.Seed(v, 120*config.GiB, nil)
	docker.Running.Seed(v, nil, nil)
	capacity.Pool.Seed(v, devmapper.Usage{Total: 500 * config.GiB, Mode: "rw"}, nil)
	workflow.FirewallFlushed.Seed(v, h.Flushed, nil)
	h.Seed(v)
	return v
}

func seedUnder[T any](root paths.Root, v *host.View, fact *host.Keyed[string, T]) {
	fact.SeedAll(v, func(path string) (T, error) {
		disk := host.NewView(v.Context())
		defer disk.Close()
		return fact.Get(disk, root.Join(strings.TrimPrefix(path, string(root))))
	})
}

// Said is all that the workflows have shown.
func (h *Host) Said() string { return h.said.String() }

// Using makes the host a workflow.Watcher.
func (h *Host) Using(origin string, _ hcl.Diagnostics) { h.Step(origin) }

// Step notes a title.
func (h *Host) Step(title string) { fmt.Fprintln(&h.said, title) }

// Judged notes nothing.
func (*Host) Judged([]result.Result) {}

// Progress is noted with the steps.
func (h *Host) Progress() io.Writer { return &h.said }

// StoreCredential gives the default credential a secret.
func (h *Host) StoreCredential() {
	credential := config.Credential{Name: "anthropic", Kind: config.APIKey}
	testkit.Must(h.t, secret.Store(store.Root(h.Root), credential, "sk-ant-api03-made-up-for-a-test"))
}
