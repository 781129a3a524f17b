package examples

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"sbx/hcl"
	"sbx/internal/config"
	"sbx/runs/inputs"
)

var (
	machine = config.Machine{Arch: "amd64", CPUs: 16, Memory: 64 * config.GiB, Hostname: "rack-7", FreeDisk: config.TiB}
	// options has a day on which the samples' waivers hold.
	options = hcl.Options{Machine: machine, Now: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)}
)

func TestExamples(t *testing.T) {
	hosts, _ := filepath.Glob("*.hcl")
	jobs, _ := filepath.Glob("*/*.hcl")
	if len(hosts) == 0 || len(jobs) == 0 {
		t.Fatalf("found %q and %q", hosts, jobs)
	}
	for _, name := range append(hosts, jobs...) {
		t.Run(name, func(t *testing.T) { checkFile(t, name) })
	}
}

func TestSamplesInTheDocs(t *testing.T) {
	pages, _ := filepath.Glob("../docs/*.md")
	found := 0
	for _, page := range append(pages, "../README.md") {
		for i, sample := range regexp.MustCompile("(?s)```hcl\n(.*?)```").FindAllSubmatch(read(t, page), -1) {
			found++
			t.Run(fmt.Sprint(filepath.Base(page), i+1), func(t *testing.T) { checkSample(t, sample[1]) })
		}
	}
	if found == 0 {
		t.Fatal("the docs have no hcl sample")
	}
}

func TestConfigInTheUserData(t *testing.T) {
	block := regexp.MustCompile(`content: \|\n((?: {6}.*\n)+)`).FindSubmatch(read(t, "cloud-init/user-data.yaml"))
	if block == nil {
		t.Fatal("it holds no config")
	}
	checkSample(t, regexp.MustCompile(`(?m)^ {6}`).ReplaceAll(block[1], nil))
}

func checkSample(t *testing.T, sample []byte) {
	t.Helper()
	name := filepath.Join(t.TempDir(), "sample.hcl")
	if err := os.WriteFile(name, sample, 0o600); err != nil {
		t.Fatal(err)
	}
	checkFile(t, name)
}

func read(t *testing.T, name string) []byte {
	t.Helper()
	content, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

// checkFile wants a host config or a job file that loads silently and is formatted.
func checkFile(t *testing.T, name string) {
	t.Helper()
	if hcl.HoldsJobs(name) {
		checkJobs(t, name)
	} else {
		checkConfig(t, name)
	}
	src := read(t, name)
	if formatted, _ := hcl.Format(name, src); !bytes.Equal(formatted, src) {
		t.Errorf("not formatted; want:\n%s", formatted)
	}
}

func wantSilence(t *testing.T, diags hcl.Diagnostics) {
	t.Helper()
	if diags.Len() > 0 {
		var text strings.Builder
		err := diags.Render(&text, false)
		t.Fatal(text.String(), err)
	}
}

// checkJobs holds an example, unlike a sample, to the default host and to inputs that exist.
func checkJobs(t *testing.T, name string) {
	t.Helper()
	opts := options
	isExample := filepath.IsLocal(name)
	if isExample {
		opts.Host = &config.Config{}
	}
	jobs, diags := hcl.LoadJobs([]string{name}, opts)
	wantSilence(t, diags)
	for _, job := range jobs {
		if _, err := inputs.Scan(t.Context(), job, inputs.Options{}); err != nil && isExample {
			t.Error(err)
		}
	}
}

func checkConfig(t *testing.T, name string) {
	t.Helper()
	declared, diags := hcl.Load(name, options)
	wantSilence(t, diags)
	resolved, err := config.Resolve(declared, machine, nil)
	if err != nil {
		t.Fatal(err)
	}
	if need := config.Size(resolved.Agents.Concurrent) * resolved.GuestMemory(); need > machine.Memory-config.HostReserve(machine.Memory) {
		t.Errorf("its microVMs need %s of %s", need, machine.Memory)
	}
}
