package hcl

import (
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"sbx/internal/config"
)

var testOptions = Options{
	Machine:  config.Machine{Arch: "amd64", CPUs: 8, Memory: 16 * config.GiB, Hostname: "rack-7"},
	Controls: []string{"host.smt"},
	Now:      time.Date(2027, 6, 30, 23, 59, 0, 0, time.UTC),
}

func folderOf(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, src := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(src), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func loadText(t *testing.T, src string, vars ...string) (config.Config, Diagnostics) {
	t.Helper()
	opts := testOptions
	opts.Vars = vars
	return Load(folderOf(t, map[string]string{"main.hcl": src}), opts)
}

func rendered(t *testing.T, diags Diagnostics) string {
	t.Helper()
	var text strings.Builder
	if err := diags.Render(&text, false); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func wantSilence(t *testing.T, diags Diagnostics) {
	t.Helper()
	if diags.Len() > 0 {
		t.Fatal(rendered(t, diags))
	}
}

// wantOneError also holds that one mistake raises no second error.
func wantOneError(t *testing.T, diags Diagnostics, want string) {
	t.Helper()
	if list := diags.List(); len(list) != 1 || !diags.HasErrors() || !strings.Contains(list[0].Summary+": "+list[0].Detail, want) {
		t.Errorf("want one error with %q, got:\n%s", want, rendered(t, diags))
	}
}

// wantErrors takes each source to its one error.
func wantErrors(t *testing.T, cases map[string]string) {
	t.Helper()
	for src, want := range cases {
		t.Run(src[:min(len(src), 60)], func(t *testing.T) {
			got, diags := loadText(t, src)
			wantOneError(t, diags, want)
			if !reflect.DeepEqual(got, config.Config{}) {
				t.Errorf("a refused config came back as %+v", got)
			}
		})
	}
}

var everyBlock = `
kata {
  version = "v4.1.0"
  sha256  = "sha256:` + strings.Repeat("AB", 32) + `"
  source  = "kata.tar.zst"
  vcpus   = "32"
  memory  = "4g"
}
docker {
  version    = "v26.1.5"
  containerd = "1.7.24~ds1-6"
}
storage {
  size           = "100 GB"
  container_disk = "1.0001GiB"
  volume_group   = "vg0"
  device         = null
}
network { subnet = "10.9.0.0/27" }
agents {
  concurrent = 2
  memory     = "4096MiB"
}
credential "wif" {
  kind    = "WIF"
  profile = "/etc/profile.json"
}
credential "bedrock" { region = "us-east-1" }
credential "main" { models = ["claude-sonnet-5"] }
scope "none" { allow = [] }
scope "acme" { allow = ["B.example:443", "a.example:443", "b.example:443"] }
waiver "host.smt" {
  reason  = <<-EOT
    Single tenant
  EOT
  expires = "2027-06-30"
}
`

func TestLoadNormalises(t *testing.T) {
	for name, src := range map[string]string{
		"plain":   everyBlock,
		"windows": "\uFEFF" + strings.ReplaceAll(everyBlock, "\n", "\r\n"),
	} {
		t.Run(name, func(t *testing.T) {
			dir := folderOf(t, map[string]string{"host.conf": src})
			t.Chdir(filepath.Dir(dir))
			got, diags := Load(filepath.Join(filepath.Base(dir), "host.conf"), testOptions)
			wantSilence(t, diags)
			want := config.Config{
				Kata:    config.Kata{Version: "4.1.0", SHA256: strings.Repeat("ab", 32), Source: filepath.Join(dir, "kata.tar.zst"), VCPUs: 32, Memory: 4 * config.GiB},
				Docker:  config.Docker{Version: "26.1.5", Containerd: "1.7.24~ds1-6"},
				Storage: config.Storage{Size: 100 * config.GiB, ContainerDisk: config.GiB, VolumeGroup: "vg0"},
				Network: config.Network{Subnet: netip.MustParsePrefix("10.9.0.0/27")},
				Agents:  config.Agents{Concurrent: 2, Memory: 4 * config.GiB},
				Credentials: []config.Credential{
					{Name: "bedrock", Kind: config.Bedrock, Region: "us-east-1"},
					{Name: "main", Kind: config.APIKey, Models: []string{"claude-sonnet-5"}},
					{Name: "wif", Kind: config.WIF, Profile: "/etc/profile.json"},
				},
				Scopes:  []config.Scope{{Name: "acme", Allow: []string{"a.example:443", "b.example:443"}}, {Name: "none", Allow: []string{}}},
				Waivers: []config.Waiver{{Control: "host.smt", Reason: "Single tenant", Expires: "2027-06-30"}},
			}
			if !reflect.DeepEqual(got, want) {
				t.Errorf("got  %+v\nwant %+v", got, want)
			}
		})
	}
}

func TestLoadWithoutAFile(t *testing.T) {
	got, diags := Load("", Options{})
	wantSilence(t, diags)
	if !reflect.DeepEqual(got, config.Config{}) {
		t.Errorf("got %+v", got)
	}
	_, diags = Load("", Options{Vars: []string{"a=1"}})
	wantOneError(t, diags, `no variable "a"`)
	_, diags = Load("", Options{VarFiles: []string{"site.vars"}})
	wantOneError(t, diags, "nothing to set")
}

func TestFiles(t *testing.T) {
	dir := folderOf(t, map[string]string{"b.HCL": "", "a.hcl": "", "._a.hcl": "", "a.hcl.bak": ""})
	if err := os.Mkdir(filepath.Join(dir, "empty.hcl"), 0o700); err != nil {
		t.Fatal(err)
	}
	if got, err := Files(dir); !reflect.DeepEqual(got, []string{filepath.Join(dir, "a.hcl"), filepath.Join(dir, "b.HCL")}) {
		t.Errorf("got %v, %v", got, err)
	}
	if err := os.Symlink("gone", filepath.Join(dir, "link.hcl")); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"empty.hcl": "holds no *.hcl file", "gone": "Cannot find", ".": "link.hcl"} {
		_, diags := Load(filepath.Join(dir, name), testOptions)
		wantOneError(t, diags, want)
	}
}

func TestDuplicatesAcrossFiles(t *testing.T) {
	for _, src := range []string{`kata {}`, `scope "a" { allow = [] }`, `credential "a" {}`, `variable "a" { default = 1 }`, `locals { a = 1 }`} {
		_, diags := Load(folderOf(t, map[string]string{"a.hcl": src, "b.hcl": src}), testOptions)
		wantOneError(t, diags, "a.hcl line 1")
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(everyBlock)
	f.Add("variable \"n\" {\ntype = list(number)\ndefault = [1]\n}\nlocals { a = [for n in var.n : \"${n}g\"] }\nkata { memory = local.a[0] }")
	f.Add("credential \"a\" { key = <<E\nx\nE\n}")
	f.Fuzz(func(t *testing.T, src string) {
		if strings.Contains(src, "file") && src != everyBlock {
			t.Skip("would read outside the test's folder")
		}
		declared, diags := loadText(t, src)
		if text := rendered(t, diags); (text == "") != (diags.Len() == 0) {
			t.Fatalf("%d diagnostics came out as %q", diags.Len(), text)
		}
		if _, err := config.Resolve(declared, testOptions.Machine, nil); err != nil {
			t.Fatalf("it loads but does not resolve: %v", err)
		}
	})
}
