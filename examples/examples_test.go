package examples

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sbx/hcl"
	"sbx/internal/config"
)

var machine = config.Machine{Arch: "amd64", CPUs: 16, Memory: 64 * config.GiB, Hostname: "rack-7", FreeDisk: config.TiB}

func TestExamples(t *testing.T) {
	names, err := hcl.Files(".")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range names {
		t.Run(name, func(t *testing.T) { checkConfig(t, name) })
	}
}

func TestSamplesInTheReference(t *testing.T) {
	page, err := os.ReadFile("../docs/config.md")
	if err != nil {
		t.Fatal(err)
	}
	samples := regexp.MustCompile("(?s)```hcl\n(.*?)```").FindAllSubmatch(page, -1)
	if len(samples) == 0 {
		t.Fatal("the page has no hcl sample")
	}
	for i, sample := range samples {
		t.Run(fmt.Sprint(i+1), func(t *testing.T) {
			name := filepath.Join(t.TempDir(), "sample.hcl")
			if err := os.WriteFile(name, sample[1], 0o600); err != nil {
				t.Fatal(err)
			}
			checkConfig(t, name)
		})
	}
}

// checkConfig wants a file that loads silently, is formatted, and fits the machine.
func checkConfig(t *testing.T, name string) {
	t.Helper()
	declared, diags := hcl.Load(name, hcl.Options{Machine: machine})
	if diags.Len() > 0 {
		var text strings.Builder
		err := diags.Render(&text, false)
		t.Fatal(text.String(), err)
	}
	resolved, err := config.Resolve(declared, machine, nil)
	if err != nil {
		t.Fatal(err)
	}
	if need := config.Size(resolved.Agents.Concurrent) * resolved.GuestMemory(); need > machine.Memory-config.HostReserve(machine.Memory) {
		t.Errorf("its microVMs need %s of %s", need, machine.Memory)
	}
	src, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	if formatted, _ := hcl.Format(name, src); !bytes.Equal(formatted, src) {
		t.Errorf("not formatted; want:\n%s", formatted)
	}
}
