package inputs

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"sbx/internal/config"
)

// noise is letters and digits that look random, and are the same for the same seed.
func noise(seed string, length int) (text string) {
	for len(text) < length {
		digest := sha256.Sum256([]byte(seed + text))
		text += strings.NewReplacer("+", "", "/", "").Replace(base64.RawStdEncoding.EncodeToString(digest[:]))
	}
	return text[:length]
}

var token = "ghp" + "_" + noise("a", 36)

func privateKey(seed string) string {
	const label = "PRIVATE" + " KEY-----\n"
	return "-----BEGIN " + label + noise(seed, 64) + "\n" + noise(seed+"2", 64) + "\n-----END " + label
}

// build runs a script in a new folder, with git, a function commit, and made-up secrets in variables.
func build(t *testing.T, script string) string {
	t.Helper()
	dir := t.TempDir()
	shell := exec.Command("sh", "-ec", `commit() { git add -A; git commit -qm change --allow-empty; }
		bury() { git fast-import --quiet <<-END
			$(for i in $(seq 101); do printf 'commit refs/heads/main\ncommitter a <a@a.test> 1 +0000\ndata 0\n'; test $i != 1 || echo 'from refs/heads/main^0'; done)
			END
			git gc -q --prune=now; }
		mkdir p; cd p; `+script)
	shell.Dir = dir
	shell.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "GIT_CONFIG_NOSYSTEM=1",
		"TOKEN=" + token, "KEY=" + privateKey("a"), "OTHER_KEY=" + privateKey("b"), "PASSWORD=" + noise("p", 24),
	}
	settings := "[user]\nname=a\nemail=a@a.test\n[init]\ndefaultBranch=main\n[protocol \"file\"]\nallow=always\n"
	check(t, os.WriteFile(dir+"/.gitconfig", []byte(settings), 0o600))
	if output, err := shell.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return dir
}

// verdictCase is a tree, a job for it, and either the findings or a part of the refusal.
type verdictCase struct {
	script, input, exclude, allow string
	findings, refusal             string
}

func (c verdictCase) job(dir string) config.Job {
	return config.Job{Inputs: map[string]string{"/src": filepath.Join(dir, "p", c.input)}, Exclude: strings.Fields(c.exclude), AllowSecrets: strings.Fields(c.allow)}
}

func summary(findings []Finding) string {
	var parts []string
	for _, f := range findings {
		parts = append(parts, fmt.Sprintf("%s:%s", strings.TrimPrefix(f.Path, "/src/"), f.Reason))
	}
	return strings.Join(parts, " ")
}

// checkVerdicts also holds each refusal to advice that works, and all output to having no secret in it.
func checkVerdicts(t *testing.T, cases map[string]verdictCase) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			job := c.job(build(t, c.script))
			set, err := Scan(t.Context(), job, Options{})
			output, _ := json.Marshal([]any{set, fmt.Sprint(err)})
			for _, secret := range []string{noise("a", 12), noise("b", 12), noise("p", 12)} {
				if strings.Contains(string(output), secret) {
					t.Errorf("a secret is in %s", output)
				}
			}
			if c.refusal == "" {
				check(t, err)
				if summary(set.Findings) != c.findings {
					t.Errorf("got the findings %q, want %q", summary(set.Findings), c.findings)
				}
				return
			}
			wantError(t, err, c.refusal)
			if err != nil && !strings.Contains(err.Error(), "remove the input") {
				job.Exclude = advice(t, err)
				_, err = Scan(t.Context(), job, Options{})
				check(t, err)
			}
		})
	}
}

const testKeys = `git init -q; mkdir keys; echo "$KEY" >keys/server.key; commit; `

// manyKeys has more secrets than get a fingerprint.
const manyKeys = `git init -q; for i in $(seq 1100); do echo "api_key: $i$PASSWORD"; done >a.yaml; commit; `

func TestACheckout(t *testing.T) {
	checkVerdicts(t, map[string]verdictCase{
		"committed keys":      {script: testKeys, findings: "keys/server.key:committed"},
		"packed":              {script: testKeys + "git gc -q", findings: "keys/server.key:committed"},
		"detached":            {script: testKeys + "git switch -q --detach", findings: "keys/server.key:committed"},
		"a part of it":        {script: testKeys, input: "keys", findings: "server.key:committed"},
		"one file of it":      {script: testKeys, input: "keys/server.key", findings: "/src:committed"},
		"without its .git":    {script: testKeys, exclude: ".git", findings: "keys/server.key:committed"},
		"checked out as CRLF": {script: testKeys + `sed -i 's/$/\r/' keys/server.key`, findings: "keys/server.key:committed"},
		"a build's copy":      {script: testKeys + "cp keys/server.key a.key", findings: "a.key:committed keys/server.key:committed"},
		"a demo .env":         {script: "git init -q; echo PASSWORD=demo >.env; commit", findings: ".env:committed"},
		"plain words":         {script: "git init -q; commit; echo 'How a key file is laid out.' >PROTOCOL.key; echo package-lock=false >.npmrc"},
		"edited beside a key": {script: `git init -q; echo "$KEY" >a.py; commit; echo pass >>a.py`, findings: "a.py:committed"},
		"very many keys":      {script: manyKeys, findings: "a.yaml:committed"},
		"a dependency's key":  {script: `git init -q; commit; mkdir node_modules; echo "$KEY" >node_modules/a`, findings: "node_modules/a:vendored"},

		"a tracked file with a new key": {script: testKeys + `echo "$OTHER_KEY" >keys/server.key`, refusal: "not committed"},
		"one more than very many":       {script: manyKeys + `echo "api_key: $PASSWORD" >>a.yaml`, refusal: "not committed"},
		"a second key in it":            {script: `git init -q; echo "$KEY" >a.c; commit; echo "$OTHER_KEY" >>a.c`, refusal: "line 6), which is not committed"},
		"a demo .env filled in":         {script: "git init -q; echo A=demo >.env; commit; echo A=hunter2 >.env", refusal: "not committed"},
		"an untracked key among tests":  {script: testKeys + `mkdir tests; echo "$OTHER_KEY" >tests/a`, refusal: "not committed"},
		"a key that is only staged":     {script: testKeys + `echo "$OTHER_KEY" >a; git add a`, refusal: "not committed"},
		"an untracked password":         {script: testKeys + `echo "api_key: $PASSWORD" >a.yaml`, refusal: "generic-api-key"},
		"a state file":                  {script: testKeys + `echo '{"version": 4}' >terraform.tfstate.backup`, refusal: "tfstate.backup"},
		"a committed token":             {script: `git init -q; mkdir tests; echo $TOKEN >tests/a.c; commit`, refusal: "github-pat"},
		"a dependency's token":          {script: `mkdir node_modules; echo $TOKEN >node_modules/a`, refusal: "github-pat"},
		"a committed login folder":      {script: `git init -q; mkdir .aws; echo x >.aws/config; commit`, refusal: "credential path"},
	})
}

func TestATreeWithNoHistory(t *testing.T) {
	const release = `mkdir tests library; echo "$KEY" >tests/a.key; echo "$KEY" >library/certs.c; `
	const found = "library/certs.c:fixture tests/a.key:fixture"
	checkVerdicts(t, map[string]verdictCase{
		"a release":               {script: release, findings: found},
		"before the first commit": {script: release + "git init -q", findings: found},
		"inside another checkout": {script: "git init -q; touch job.hcl; commit; mkdir r; cd r; " + release, input: "r", findings: found},

		"a key at the top":    {script: release + `echo "$KEY" >deploy`, refusal: "outside any folder of tests"},
		"a .env at the top":   {script: release + `echo A=b >.env`, refusal: ".env"},
		"an input named demo": {script: `mkdir demo; echo A=b >demo/.env`, input: "demo", refusal: ".env"},
		"a token among tests": {script: release + `echo $TOKEN >tests/b`, refusal: "github-pat"},
		"a link named .env":   {script: `echo A=b >plain; ln -s plain .env`, input: ".env", refusal: "remove the input"},
		"a link to a .env":    {script: `echo A=b >.env; ln -s .env plain`, input: "plain", refusal: "remove the input"},
		"a large file":        {script: `{ seq 200000; echo "a $TOKEN"; } >log`, refusal: "line 200001"},
		"its own gitleaks settings": {refusal: "github-pat", script: `echo "$TOKEN # gitleaks:allow" >gitleaks.toml
			printf '[allowlist]\npaths=[".*"]' >.gitleaks.toml; echo gitleaks.toml:github-pat:1 >.gitleaksignore`},
	})
}

func TestAllowSecrets(t *testing.T) {
	const tokens = `mkdir config .ssh; echo $TOKEN >config/demo.env; echo x >.ssh/config; `
	checkVerdicts(t, map[string]verdictCase{
		"by path":               {script: tokens, allow: "config/demo.env /src/.ssh/config", findings: ".ssh/config:allowed config/demo.env:allowed"},
		"the input itself":      {script: tokens, input: "config/demo.env", allow: "/src", findings: "/src:allowed"},
		"committed":             {script: `git init -q; echo $TOKEN >.env; commit`, allow: ".env", findings: ".env:allowed"},
		"not the file beside":   {script: tokens + "echo $TOKEN >config/b", allow: "config/demo.env .ssh", refusal: "config/b"},
		"not the rest of login": {script: tokens + "echo x >.ssh/b", allow: "config .ssh/config", refusal: ".ssh/b"},
		"never sbx's own":       {script: "ln -s /var/lib/sbx/credentials/a.json a", allow: "a", refusal: "credential path"},
	})
}

func TestTheStoredCredentialNeverGoesIn(t *testing.T) {
	stored := Options{Stored: []string{noise("p", 24)}}
	for name, c := range map[string]verdictCase{
		"allowed":    {script: "echo x$PASSWORD >a", allow: "a"},
		"committed":  {script: "git init -q; echo $PASSWORD >a; commit", exclude: ".git"},
		"in history": {script: "git init -q; echo $PASSWORD >a; commit; rm a; commit", allow: "a .git"},
	} {
		_, err := Scan(t.Context(), c.job(build(t, c.script)), stored)
		wantError(t, err, "this host's credential")
		if strings.Contains(fmt.Sprint(err), "allow_secrets") {
			t.Errorf("%s: %v", name, err)
		}
	}
	_, err := Scan(t.Context(), config.Job{Prompts: []string{"use " + stored.Stored[0]}}, stored)
	wantError(t, err, "a prompt holds")
}

func TestWhatFileReadIsJudgedAsAnInput(t *testing.T) {
	dir := tree(t, map[string]string{"notes/a.md": token, ".ssh/config": "x", "b.md": "-> .ssh/config", "c.md": "Review it."})
	quoting := func(name string, allow ...string) (*Set, error) {
		return Scan(t.Context(), config.Job{Files: map[string]string{name: filepath.Join(dir, name)}, AllowSecrets: allow}, Options{})
	}
	_, err := quoting("b.md")
	wantError(t, err, "leads to the credential path")
	_, err = quoting("./notes/a.md", "c.md")
	wantError(t, err, fmt.Sprintf("name %q in allow_secrets", dir+"/notes/a.md"))
	for _, pattern := range []string{"a.md", "notes/a.md", dir + "/notes/a.md"} {
		set, err := quoting("./notes/a.md", pattern)
		check(t, err)
		if summary(set.Findings) != dir+"/notes/a.md:allowed" || len(set.entries) > 0 {
			t.Errorf("%s: %+v", pattern, set)
		}
	}
	_, err = quoting("c.md")
	check(t, err)
}

func TestALongRefusalIsShort(t *testing.T) {
	dir := build(t, `mkdir keys; touch keys/main.c; for i in $(seq 45); do echo x >keys/$i.key; done; echo x >a.key`)
	_, err := Scan(t.Context(), verdictCase{exclude: "*.o ${x}"}.job(dir), Options{})
	wantError(t, err, "\n  and 41 more\n")
	wantError(t, err, `exclude = ["*.o", "$${x}", "/src/a.key", "/src/keys/*.key"]`)
	if lines := strings.Count(err.Error(), "\n") + 1; lines > 10 {
		t.Errorf("%d lines: %v", lines, err)
	}
}

func TestAdviceLeavesOutNothingElse(t *testing.T) {
	dir := build(t, `touch main.c; for i in 1 2 3; do echo $TOKEN >$i.c; done`)
	_, err := Scan(t.Context(), verdictCase{}.job(dir), Options{})
	wantError(t, err, `exclude = ["/src/1.c", "/src/2.c", "/src/3.c"]`)
}

func TestAScanCanBeInterrupted(t *testing.T) {
	dir := tree(t, map[string]string{"a": "x"})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := Scan(ctx, config.Job{Inputs: map[string]string{"/src": dir}}, Options{})
	wantError(t, err, "canceled")
}
