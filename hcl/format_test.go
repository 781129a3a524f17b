package hcl

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"sbx/internal/config"
)

func TestFormat(t *testing.T) {
	for src, want := range map[string]string{
		"": "",
		"kata{\n# why\nvcpus=1 // one\n\tmemory=\"1g\"\n}\n": "kata {\n  # why\n  vcpus  = 1 // one\n  memory = \"1g\"\n}\n",
		"\uFEFFa=1\r\nkey=<<E\r\n  x\r\nE\r\n":               "\uFEFFa   = 1\r\nkey = <<E\r\n  x\r\nE\r\n",
	} {
		got, diags := Format("a.hcl", []byte(src))
		wantSilence(t, diags)
		if string(got) != want {
			t.Errorf("%q became %q", src, got)
		}
	}
	for src, want := range map[string]string{"kata {\n": "Unclosed", "a = b.0 .1\n": "change the meaning"} {
		got, diags := Format("a.hcl", []byte(src))
		wantOneError(t, diags, want)
		if got != nil {
			t.Errorf("%q became %q", src, got)
		}
	}
}

func FuzzFormat(f *testing.F) {
	f.Add([]byte(everyBlock))
	f.Add([]byte(typedVariables))
	f.Fuzz(func(t *testing.T, src []byte) {
		once, diags := Format("a.hcl", src)
		if diags.HasErrors() {
			return
		}
		if twice, _ := Format("a.hcl", once); !bytes.Equal(once, twice) {
			t.Fatalf("%q became %q, then %q", src, once, twice)
		}
		if !bytes.Equal(bytes.Join(bytes.Fields(src), nil), bytes.Join(bytes.Fields(once), nil)) {
			t.Fatalf("%q lost something: %q", src, once)
		}
	})
}

func TestTemplateIsTheResolvedConfig(t *testing.T) {
	name := filepath.Join(t.TempDir(), "sbx.hcl")
	rapid.Check(t, func(t *rapid.T) {
		machine := config.Machine{
			Arch:     rapid.SampledFrom([]string{"amd64", "arm64"}).Draw(t, "arch"),
			CPUs:     rapid.IntRange(0, 128).Draw(t, "cpus"),
			Memory:   config.Size(rapid.Int64Range(0, 1<<27).Draw(t, "memory")) * config.KiB,
			FreeDisk: config.Size(rapid.Int64Range(0, 200).Draw(t, "disk")) * config.GiB,
		}
		want, err := config.Resolve(config.Config{}, machine, nil)
		if err != nil {
			t.Fatal(err)
		}
		src := Template(want)
		if formatted, _ := Format(name, src); !bytes.Equal(formatted, src) {
			t.Fatalf("not formatted:\n%s", src)
		}
		if err := os.WriteFile(name, src, 0o600); err != nil {
			t.Fatal(err)
		}
		declared, diags := Load(name, Options{Machine: machine})
		got, err := config.Resolve(declared, config.Machine{Arch: machine.Arch}, nil)
		if diags.Len() > 0 || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, %v, %+v\nwant %+v", got, err, diags.List(), want)
		}
	})
}
