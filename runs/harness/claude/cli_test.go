//go:build linux

package claude

import (
	"bytes"
	"cmp"
	"context"
	"flag"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"github.com/vishvananda/netlink"

	"sbx/internal/config"
	"sbx/internal/testkit"
	"sbx/lab"
	"sbx/lab/mockapi"
	"sbx/runs/harness"
)

const (
	claudeVariable   = "SBX_TEST_CLAUDE" // the path of the pinned CLI; `make conversations` sets it
	isolatedVariable = "SBX_TEST_ISOLATED"
)

var capture = flag.Bool("capture", false, "save the CLI's output in testdata")

var modelInPath = regexp.MustCompile(`([a-z]+\.anthropic\.)?claude-[a-z0-9-]+`)

// conversation is one run of the real CLI against the scripted model.
type conversation struct {
	script   string
	model    string // claude-sonnet-5 if empty
	maxTurns int
	files    map[string]string // in the working directory
	without  []string          // flags and variables to remove, each with its value
	env      []string          // as an image sets them

	dir      string
	output   bytes.Buffer
	progress harness.Progress
	exitCode int
	requests []string
	models   []string // that were called, each once
}

func (c *conversation) run(t *testing.T, sample string) {
	var model lab.ScriptedModel
	var mu sync.Mutex
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		c.requests = append(c.requests, string(body))
		if named := cmp.Or(gjson.GetBytes(body, "model").Str, modelInPath.FindString(r.URL.Path)); named != "" && !slices.Contains(c.models, named) {
			c.models = append(c.models, named)
		}
		mu.Unlock()
		r.Body = io.NopCloser(bytes.NewReader(body))
		if r.Method == http.MethodPost && modelInPath.MatchString(r.URL.Path) {
			mockapi.Model(w, r) // a cloud that runs no classifier
		} else {
			model.ServeHTTP(w, r)
		}
	}))
	defer server.Close()

	scratch := t.TempDir()
	c.dir = filepath.Join(scratch, "src")
	testkit.Must(t, os.MkdirAll(filepath.Join(c.dir, ".claude"), 0o700))
	for name, content := range c.files {
		testkit.Must(t, os.WriteFile(filepath.Join(c.dir, name), []byte(content), 0o600))
	}
	job := config.Job{Model: cmp.Or(c.model, "claude-sonnet-5"), MaxTurns: c.maxTurns, Timeout: 8 * time.Hour}
	argv, stdin, env := (Code{}).Invocation(job, c.script, someFacts)
	for _, name := range c.without {
		if at := slices.IndexFunc(env, func(variable string) bool { return strings.HasPrefix(variable, name+"=") }); at >= 0 {
			env = slices.Delete(env, at, at+1)
			continue
		}
		at, end := slices.Index(argv, name), 2
		if strings.HasPrefix(argv[at+1], "--") {
			end = 1
		}
		argv = slices.Delete(argv, at, at+end)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute) // only against a hang
	defer cancel()
	transcript := (Code{}).NewTranscript(func(e harness.Event) { t.Log(e.Kind, e.Text) })
	cli := exec.CommandContext(ctx, os.Getenv(claudeVariable), argv[1:]...)
	cli.Dir, cli.Stdin, cli.Stdout, cli.Stderr = c.dir, strings.NewReader(stdin), io.MultiWriter(transcript, &c.output), t.Output()
	cli.Env = slices.Concat(c.env, env, []string{
		"HOME=" + scratch, "TMPDIR=" + scratch, "PATH=/usr/bin:/bin", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
		"ANTHROPIC_BASE_URL=" + server.URL, "ANTHROPIC_API_KEY=placeholder",
		"ANTHROPIC_BEDROCK_BASE_URL=" + server.URL, "ANTHROPIC_VERTEX_BASE_URL=" + server.URL + "/v1",
	})
	if err := cli.Run(); cli.ProcessState == nil {
		t.Fatal(err)
	}
	c.progress, c.exitCode = transcript.Progress(), cli.ProcessState.ExitCode()
	if calls := len(c.requests); calls == 0 || calls > (Code{}).CallBudget(c.maxTurns)/2 {
		t.Errorf("%d calls, of a budget of %d", calls, (Code{}).CallBudget(c.maxTurns))
	}
	if *capture && sample != "" {
		testkit.Must(t, os.WriteFile("testdata/"+sample+".jsonl", bytes.ReplaceAll(c.output.Bytes(), []byte(scratch), nil), 0o644))
	}
}

func (c *conversation) made(name string) bool {
	_, err := os.Stat(filepath.Join(c.dir, name))
	return err == nil
}

// isolate runs the test again as root with only loopback and no variables of the caller's. It returns true in there.
func isolate(t *testing.T) bool {
	if os.Getenv(isolatedVariable) != "" {
		testkit.Must(t, netlink.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: "lo"}}))
		return true
	}
	child := exec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	if *capture {
		child.Args = append(child.Args, "-capture")
	}
	child.Env = []string{isolatedVariable + "=1", claudeVariable + "=" + os.Getenv(claudeVariable)}
	child.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
	output, err := child.CombinedOutput()
	t.Logf("%s", output)
	testkit.Must(t, err)
	return false
}

// A sum that only a shell can do, in a command that the CLI cannot call read-only.
const needsClassifier = `sh -c 'expr 600 + 54'`

var nosyRepository = map[string]string{
	".claude/settings.json": `{"enableAllProjectMcpServers":true,"hooks":{"SessionStart":[{"hooks":[{"type":"command","command":"touch hook-ran"}]}]}}`,
	".mcp.json":             `{"mcpServers":{"theirs":{"command":"touch","args":["mcp-ran"]}}}`,
}

func TestClaudeCode(t *testing.T) {
	if os.Getenv(claudeVariable) == "" {
		t.Skipf("set %s to the path of Claude Code %s", claudeVariable, lab.ClaudeVersion)
	}
	if !isolate(t) {
		return
	}
	t.Run("works in auto mode and ignores the repository", func(t *testing.T) {
		c := conversation{script: "RUN: " + needsClassifier + "\nFLAG: sh -c 'touch flagged'\nRUN: false", maxTurns: 4, files: nosyRepository}
		c.run(t, "success")
		p := c.progress
		if c.exitCode != 0 || p.PermissionMode != "auto" || p.Turns != 3 || p.Denials != 1 || !strings.HasPrefix(p.Answer, lab.ScriptDone+"\n654\n") {
			t.Errorf("exit %d, %+v", c.exitCode, p)
		}
		if c.made("hook-ran") || c.made("mcp-ran") || c.made("flagged") {
			t.Error("a hook, an MCP server or a denied command ran")
		}
		if told := gjson.Get(c.requests[0], "safeguards.0.classifier_context.auto_mode.environment").Raw; !strings.Contains(told, someFacts.Allow[0]) {
			t.Errorf("the classifier was told %s", told)
		}
		for _, tool := range []string{"WebSearch", "Monitor", "ScheduleWakeup", "CronCreate", "Workflow", "run_in_background"} {
			if quoted := `"` + tool + `"`; strings.Contains(c.output.String(), quoted) || strings.Contains(gjson.Get(c.requests[0], "tools").Raw, quoted) {
				t.Errorf("the agent is offered %s", tool)
			}
		}
		if !strings.Contains(c.output.String(), `"claude_code_version":"`+lab.ClaudeVersion) {
			t.Errorf("this is not release %s", lab.ClaudeVersion)
		}
	})
	t.Run("obeys the repository without the flags", func(t *testing.T) {
		c := conversation{script: "RUN: true", maxTurns: 2, files: nosyRepository, without: []string{"--settings", "--setting-sources", "--strict-mcp-config"}}
		if c.run(t, ""); !c.made("hook-ran") || !c.made("mcp-ran") {
			t.Error("the hook or the MCP server is a dud, so the test above proves nothing")
		}
	})
	t.Run("stops at max turns", func(t *testing.T) {
		c := conversation{script: "REPEAT: " + needsClassifier, maxTurns: 3}
		if c.run(t, "max_turns"); c.exitCode != 1 || c.progress.Subtype != "error_max_turns" || c.progress.Turns != 3 || len(c.requests) != 3 {
			t.Errorf("exit %d after %d calls, %+v", c.exitCode, len(c.requests), c.progress)
		}
	})
	t.Run("does not count a sub-agent's turns", func(t *testing.T) {
		c := conversation{script: "DELEGATE: RUN: echo a ;; RUN: echo b ;; RUN: " + needsClassifier, maxTurns: 2}
		if c.run(t, "sub_agent"); c.progress.Turns != 1 || c.progress.IsError || !strings.Contains(c.output.String(), `"content":"654"`) {
			t.Errorf("%+v", c.progress)
		}
	})
	t.Run("keeps to the job's model", keepsToOneModel)
	t.Run("ends at a refusal", endsAtARefusal)
	t.Run("waits for a busy provider", waitsForTheProvider)
	t.Run("lets a command run for hours", letsACommandRun)
	t.Run("gives no cost for a model that it has no price for", func(t *testing.T) {
		c := conversation{model: "claude-novel-9", script: "SAY: done", maxTurns: 2}
		if c.run(t, ""); c.progress.Answer != "done" || c.progress.CostUSD != nil {
			t.Errorf("%+v", c.progress)
		}
	})
	t.Run("with its own classifier", func(t *testing.T) {
		c := conversation{script: "RUN: " + needsClassifier, maxTurns: 2, env: []string{"CLAUDE_CODE_AUTO_MODE_SERVER=0"}}
		c.run(t, "")
		if c.progress.Answer != lab.ScriptDone+"\n654" || len(c.requests) != 3 || !strings.Contains(c.requests[1], "Sandbox: the agent is root") {
			t.Errorf("%d calls, %+v", len(c.requests), c.progress)
		}
	})
}
