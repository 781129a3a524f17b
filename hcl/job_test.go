package hcl

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
	"pgregory.net/rapid"

	"sbx/internal/config"
)

// jobWith is the smallest job, with text in place of the attribute that it starts with, if any.
func jobWith(text string) string {
	lines := map[string]string{"image": `"i"`, "model": `"claude-sonnet-5"`, "prompts": `["p"]`, "max_turns": "1", "timeout": `"1h"`}
	first, _, _ := strings.Cut(text, " ")
	delete(lines, first)
	for _, name := range slices.Sorted(maps.Keys(lines)) {
		text += "\n" + name + " = " + lines[name]
	}
	return "job \"j\" {\n" + text + "\n}\n"
}

func targetWith(name, text string) string {
	return fmt.Sprintf("target %q {\nimage = \"i\"\n%s\n}\n", name, text)
}

func loadJobText(t *testing.T, src string, host *config.Config) ([]config.Job, Diagnostics) {
	t.Helper()
	return LoadJobs([]string{folderOf(t, map[string]string{"job.hcl": src})}, Options{Host: host})
}

const fullJob = `
locals { turns = 2 * 100 }
job "review" {
  image      = "acme/tools:1"
  model      = "claude-sonnet-5"
  prompts    = [file("a.md"), "second"]
  inputs     = { "/src/" = "./parser", "/unused" = null }
  exclude    = [".env"]
  allow_secrets = ["config/demo.env"]
  scope      = "acme"
  credential = "main"
  secrets    = { ACME_TOKEN = "/etc/sbx/acme.token" }
  max_turns  = local.turns
  timeout    = "1d2h"
  ready      = ["printf", " a ", ""]
  workdir    = "/src"
  target "web" {
    image   = "acme/web"
    ports   = [8080, "80", 8080]
    command = ["serve"]
    env     = { A = " b" }
  }
}
`

func TestLoadJobs(t *testing.T) {
	dir := folderOf(t, map[string]string{"job.hcl": fullJob, "a.md": "one\r\ntwo\r\n"})
	got, diags := LoadJobs([]string{filepath.Join(dir, "job.hcl")}, Options{})
	wantSilence(t, diags)
	want := []config.Job{{
		Name: "review", Image: "acme/tools:1", Model: "claude-sonnet-5", Prompts: []string{"one\ntwo", "second"},
		Inputs: map[string]string{"/src": filepath.Join(dir, "parser")}, Exclude: []string{".env"}, Scope: "acme", Credential: "main",
		Secrets: map[string]string{"ACME_TOKEN": "/etc/sbx/acme.token"}, MaxTurns: 200, Timeout: 26 * time.Hour,
		Ready: []string{"printf", " a ", ""}, Workdir: "/src",
		AllowSecrets: []string{"config/demo.env"}, Files: map[string]string{"a.md": filepath.Join(dir, "a.md")},
		Targets: []config.Target{{Name: "web", Image: "acme/web", Ports: []uint16{8080, 80}, Command: []string{"serve"}, Env: map[string]string{"A": " b"}}},
	}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	var stored []config.Job
	record, _ := json.Marshal(got)
	if err := json.Unmarshal(record, &stored); err != nil || !reflect.DeepEqual(stored, want) {
		t.Errorf("%s came back as %+v, %v", record, stored, err)
	}
}

func TestJobErrors(t *testing.T) {
	var nineTargets string
	for i := range config.MaxTargets + 1 {
		nineTargets += targetWith(fmt.Sprint("t", i), "ports = [1]")
	}
	for text, want := range map[string]string{
		`max_turns = null`: "needs max_turns", `max_turns = 0`: "from 1 to", `max_turns = -1`: "from 1 to", `max_turns = "lots"`: "whole number",
		`timeout = null`: "needs timeout", `timeout = "0s"`: "above zero", `timeout = "-1h"`: "above zero", `timeout = "soon"`: "not a duration",
		`timeout = 60`: "needs a unit", `timeout = "5ms"`: "too short",
		`image = null`: "needs image", `image = "A b"`: "not the name of an image", `model = null`: "needs model", `model = "--bare"`: "not a model's id",
		`prompts = []`: "nothing to run", `prompts = [" "]`: "is empty", `prompts = "p"`: "list of strings", `input = {}`: `Did you mean "inputs"?`,
		`allow_secrets = ["*"]`: "every secret", `allow_secrets = ["/*/*.*"]`: "every secret", `allow_secrets = ["../a"]`: "nothing inside",
		`inputs = ["a"]`: "write a map", `inputs = { src = "a" }`: "not an absolute path", `inputs = { "/proc/a" = "a" }`: "guest's system",
		`inputs = { "/a" = "" }`: "is empty", `inputs = { "/a" = "~/a" }`: "whole path", `inputs = { "/a" = 1 }`: "in quotes",
		`inputs = { "/a" = "a", "/a/" = "b" }`: "given twice", `inputs = { "/a" = "a", "/a" = "b" }`: "given twice",
		`exclude = ["[a"]`: "not a pattern", `workdir = "src"`: "not an absolute path", `ready = []`: "names no program", `ready = ["\u0000"]`: "NUL",
		`secrets = { ANTHROPIC_API_KEY = "/a" }`: "shadow", `secrets = { A = "hunter2" }`: "never holds the secret",
		`secrets = { A = "/var/lib/x/../sbx/credentials/anthropic" }`: "model's credential",
		`privileged = true`: "No setting gives a job privileged", `network_mode = "host"`: "host networking", `devices = []`: "a device",
		`mount { a = 1 }`: "a mount", `annotations = {}`: "gives a job annotations",

		targetWith("a", "ports = [1]\nvolumes = []"):           "No setting gives a target a mount",
		targetWith("a", "ports = [1]\nenv = { \"=\" = \"\" }"): "cannot name",
		targetWith("a", ""):                                "needs ports",
		targetWith("a", "ports = []"):                      "from 1 to 16",
		targetWith("a", "ports = range(1, 18)"):            "from 1 to 16",
		targetWith("a", "ports = [65536]"):                 "not a port",
		targetWith("a", "ports = [null]"):                  "not a port",
		targetWith("a_b", "ports = [1]"):                   "Invalid target name",
		targetWith(strings.Repeat("a", 64), "ports = [1]"): "Invalid target name",
		targetWith("localhost", "ports = [1]"):             "Invalid target name",
		strings.Repeat(targetWith("a", "ports = [1]"), 2):  "Duplicate target",
		nineTargets: "Too many targets",
	} {
		t.Run(want, func(t *testing.T) {
			jobs, diags := loadJobText(t, jobWith(text), nil)
			wantOneError(t, diags, want)
			if jobs != nil {
				t.Errorf("a refused job came back: %+v", jobs)
			}
		})
	}
}

func TestASecretIsJudgedThroughItsLink(t *testing.T) {
	own, err := filepath.EvalSymlinks(folderOf(t, map[string]string{"key": ""}))
	link := filepath.Join(t.TempDir(), "token")
	if err != nil || os.Symlink(filepath.Join(own, "key"), link) != nil {
		t.Fatal("cannot make the link", err)
	}
	if !resolvesInto(link, own) || resolvesInto(own+"-other/key", own) {
		t.Error("the link passed, or a neighbour did not")
	}
}

func TestJobFileErrors(t *testing.T) {
	for src, want := range map[string]string{
		"kata {}": "holds no job", jobWith("") + "kata {}": "cannot change the host", jobWith("") + jobWith(""): "Duplicate job", "job {": "Unclosed",
		jobWith("prompts = [<<-EOT \np\nEOT\n]"): "Remove any space",
	} {
		_, diags := loadJobText(t, src, nil)
		wantOneError(t, diags, want)
	}
}

func TestJobsAgainstTheHost(t *testing.T) {
	one := &config.Config{Scopes: []config.Scope{{Name: "acme"}}, Credentials: []config.Credential{{Name: "main"}}}
	two := &config.Config{Credentials: []config.Credential{{Name: "main"}, {Name: "spare"}}}
	for host, want := range map[*config.Config]string{one: "main", {}: config.DefaultCredential, nil: ""} {
		if jobs, diags := loadJobText(t, jobWith(""), host); len(jobs) != 1 || jobs[0].Credential != want {
			t.Errorf("want %q, got %+v\n%s", want, jobs, rendered(t, diags))
		}
	}
	for _, c := range []struct {
		host       *config.Config
		text, want string
	}{
		{one, `scope = "acne"`, `Did you mean "acme"?`},
		{one, `scope = "elsewhere"`, "It has acme."},
		{two, `credential = "spar"`, `Did you mean "spare"?`},
		{two, "", "one of main, spare"},
	} {
		_, diags := loadJobText(t, jobWith(c.text), c.host)
		wantOneError(t, diags, c.want)
	}
}

func TestEachJobFileHasItsOwnVariablesAndFolder(t *testing.T) {
	first := folderOf(t, map[string]string{"a.hcl": "variable \"n\" { type = number }\nlocals { a = 1 }\n" + jobWith("max_turns = var.n")})
	second := folderOf(t, map[string]string{"b.hcl": "locals { a = \"x\" }\n" + strings.Replace(jobWith(`inputs = { "/a" = local.a }`), `"j"`, `"k"`, 1), "vars": "n = 3"})
	paths := []string{first, filepath.Join(second, "b.hcl")}
	for _, opts := range []Options{{Vars: []string{"n=3"}}, {VarFiles: []string{filepath.Join(second, "vars")}}} {
		jobs, diags := LoadJobs(paths, opts)
		wantSilence(t, diags)
		if jobs[0].MaxTurns != 3 || jobs[1].Inputs["/a"] != filepath.Join(second, "x") {
			t.Errorf("got %+v", jobs)
		}
	}
	_, diags := LoadJobs(paths, Options{Vars: []string{"n=3", "m=1"}})
	wantOneError(t, diags, `Did you mean "n"?`)
	_, diags = LoadJobs([]string{first, folderOf(t, map[string]string{"c.hcl": strings.Replace(jobWith("max_turns = var.n"), `"j"`, `"k"`, 1)})}, Options{Vars: []string{"n=3"}})
	wantOneError(t, diags, "There is no var.n")
}

func TestHoldsJobs(t *testing.T) {
	for src, want := range map[string]bool{
		fullJob: true, "\uFEFFjob \"a\" {": true, "# c\njob a {}": true, "/* c */ job \"a\" {}": true,
		everyBlock: false, "": false, `# job "a" {}`: false, "locals {\njob = 1\n}": false, "locals {\na = <<E\njob \"a\" {}\nE\n}": false,
	} {
		if got := HoldsJobs(folderOf(t, map[string]string{"a.hcl": src})); got != want {
			t.Errorf("%q: got %t", src, got)
		}
	}
	if HoldsJobs(filepath.Join(t.TempDir(), "gone")) {
		t.Error("a missing file holds jobs")
	}
}

func TestRunsBlock(t *testing.T) {
	if got, diags := loadText(t, `runs { keep = "7d" }`); got.Runs.Keep.String() != "7d" {
		t.Errorf("got %+v\n%s", got.Runs, rendered(t, diags))
	}
	wantErrors(t, map[string]string{`runs { keep = "0d" }`: "above zero", `runs { keep = 30 }`: "needs a unit"})
}

func TestArgumentsArriveAsWritten(t *testing.T) {
	name := filepath.Join(t.TempDir(), "job.hcl")
	rapid.Check(t, func(t *rapid.T) {
		argument := rapid.StringMatching(`[ -~\t\n]*`).Filter(func(s string) bool { return !strings.Contains(s, "$$") && !strings.Contains(s, "%%") }).Draw(t, "argument")
		src := jobWith(fmt.Sprintf(`ready = ["echo", %s]`, hclwrite.TokensForValue(cty.StringVal(argument)).Bytes()))
		if err := os.WriteFile(name, []byte(src), 0o600); err != nil {
			t.Fatal(err)
		}
		if jobs, diags := LoadJobs([]string{name}, Options{}); len(jobs) != 1 || jobs[0].Ready[1] != argument {
			t.Fatalf("got %+v, %+v", jobs, diags.List())
		}
	})
}

func FuzzLoadJobs(f *testing.F) {
	f.Add(strings.Replace(fullJob, `file("a.md"), `, "", 1))
	f.Add(jobWith("mount {}\ninputs = { (1) = \"a\", null = 2 }"))
	f.Fuzz(func(t *testing.T, src string) {
		if strings.Contains(src, "file") {
			t.Skip("would read outside the test's folder")
		}
		dir := folderOf(t, map[string]string{"job.hcl": src})
		jobs, diags := LoadJobs([]string{dir}, Options{Host: &config.Config{Scopes: []config.Scope{{Name: "acme"}}, Credentials: []config.Credential{{Name: "main"}}}})
		if holds := HoldsJobs(dir); diags.HasErrors() == (len(jobs) > 0) || len(jobs) > 0 && !holds {
			t.Fatalf("%d jobs, HoldsJobs = %t\n%s", len(jobs), holds, rendered(t, diags))
		}
		for _, job := range jobs {
			if job.MaxTurns < 1 || job.Timeout < time.Second || len(job.Prompts) == 0 || job.Image == "" || job.Credential != "main" {
				t.Fatalf("accepted %+v", job)
			}
		}
	})
}
