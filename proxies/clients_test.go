package proxies

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/option"
	"github.com/tidwall/gjson"

	"sbx/internal/config"
	"sbx/internal/testkit"
	"sbx/lab/mockapi"
	"sbx/proxies/store"
)

// loopback is the address from which a client that picks none reaches the rig.
var loopback = netip.MustParseAddr("127.0.0.1")

func TestGoSDKStreams(t *testing.T) {
	r, _ := newModelRig(t)
	g := r.run(Grant{Credential: "key", Address: loopback})
	client := anthropic.NewClient(option.WithoutEnvironmentDefaults(), option.WithBaseURL("http://"+r.addresses[store.Credential]), option.WithAPIKey(g.token))
	params := anthropic.MessageNewParams{
		Model: model, MaxTokens: 10, Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("hi"))},
	}
	var message anthropic.Message
	stream := client.Messages.NewStreaming(t.Context(), params)
	for stream.Next() {
		testkit.Must(t, message.Accumulate(stream.Current()))
	}
	testkit.Must(t, stream.Err())
	if len(message.Content) != 1 || message.Content[0].Text != mockapi.Greeting {
		t.Errorf("got %+v", message.Content)
	}

	params.Tools = []anthropic.ToolUnionParam{{OfWebSearchTool20250305: &anthropic.WebSearchTool20250305Param{}}}
	if _, err := client.Messages.New(t.Context(), params); err == nil || !strings.Contains(err.Error(), "only custom tools") {
		t.Errorf("web search: got %v", err)
	}
	if lines := g.release()[store.Credential]; len(lines) != 2 {
		t.Errorf("a refusal was retried: %+v", lines)
	}
}

// claudeVariable holds the path of the pinned Claude Code. `make conversations` sets it.
const claudeVariable = "SBX_TEST_CLAUDE"

func TestClaudeCode(t *testing.T) {
	claude := os.Getenv(claudeVariable)
	if claude == "" {
		t.Skip("run make conversations, which installs the pinned CLI")
	}
	if !isolate(t) {
		return
	}
	r, routes := newModelRig(t, func(r *rig) {
		r.cfg.Network.Subnet = netip.MustParsePrefix("127.77.0.0/24")
		r.addresses[store.Egress] = egressDaemon.address(r.cfg).String()
		r.addresses[store.Credential] = credentialDaemon.address(r.cfg).String()
	})
	converse := func(t *testing.T, route testRoute, prompt string, budget int) (gjson.Result, map[store.Proxy][]LogLine) {
		g := r.run(Grant{Credential: route.Name, Address: loopback, MaxCalls: budget, Models: []string{route.model}})
		ctx, cancel := context.WithTimeout(t.Context(), hang)
		defer cancel()
		cli := exec.CommandContext(ctx, claude, "-p", prompt, "--model", route.model, "--output-format", "json", "--max-turns", "3",
			"--permission-mode", "auto", "--allowedTools", "Bash(expr:*)", "--setting-sources", "user", "--strict-mcp-config",
			"--disallowedTools", "WebSearch", "--no-session-persistence")
		cli.Dir = t.TempDir()
		cli.Env = append(GuestEnv(r.cfg, route.Name, g.token), "HOME="+t.TempDir(), "TMPDIR="+t.TempDir(), "PATH=/usr/bin:/bin", "SHELL=/bin/bash",
			"CLAUDE_CODE_RETRY_WATCHDOG=1") // as in a job, where a refusal that was retried would be for ever
		var complaints strings.Builder
		cli.Stderr = &complaints
		output, err := cli.Output()
		if !gjson.ValidBytes(output) {
			t.Fatalf("%v\n%s\n%s\n%+v", err, output, &complaints, g.release())
		}
		return gjson.ParseBytes(output), g.release()
	}
	for _, route := range routes {
		t.Run(route.Name, func(t *testing.T) {
			outcome, logs := converse(t, route, "Do the sum.", 0)
			if outcome.Get("is_error").Bool() || outcome.Get("result").String() != mockapi.Preamble+"654" {
				t.Fatalf("%s\n%+v", outcome.Raw, logs)
			}
			for _, line := range slices.Concat(logs[store.Credential], logs[store.Egress]) {
				t.Log(line.Method, line.Target, line.Status, line.Reason, line.UnknownFields)
				if line.ForeignKey || line.Method == "POST" && line.Status != 200 {
					t.Errorf("the proxy was in the CLI's way: %+v", line)
				}
			}
		})
	}
	// The mocks run no classifier, and nothing tells the CLI which model to run its own on.
	for _, route := range routes {
		if route.Name != "bearer" && route.Name != "global" {
			continue
		}
		t.Run("the classifier needs no other model on "+route.Name, func(t *testing.T) {
			route.model = "claude-opus-5"
			outcome, logs := converse(t, route, mockapi.InAShell, 0)
			var calls []string
			for _, line := range logs[store.Credential] {
				if line.Model != "" {
					calls = append(calls, fmt.Sprint(line.Decision, " ", config.CanonicalModel(line.Model)))
				}
			}
			want := []string{"allowed claude-opus-5", "denied claude-sonnet-5", "allowed claude-opus-5", "allowed claude-opus-5"}
			if outcome.Get("result").Str != mockapi.Preamble+"654" || !slices.Equal(calls, want) {
				t.Errorf("%q\n%s", calls, outcome.Raw)
			}
		})
	}
	for _, route := range routes {
		if !slices.Contains([]string{"key", "oauth", "sigv4", "vertex"}, route.Name) {
			continue
		}
		t.Run("spent budget on "+route.Name, func(t *testing.T) {
			outcome, logs := converse(t, route, "Do the sum.", 1)
			if !outcome.Get("is_error").Bool() || !strings.Contains(cmp.Or(outcome.Get("result").String(), outcome.Raw), "spent its budget") {
				t.Errorf("the CLI does not show the reason: %s", outcome.Raw)
			}
			refused := slices.DeleteFunc(logs[store.Credential], func(l LogLine) bool { return !strings.Contains(l.Reason, "budget") })
			// It tries a few other forms of the call at once. Its retries proper number ten, over minutes.
			if len(refused) >= 10 {
				t.Errorf("the CLI tried %d times", len(refused))
			}
		})
	}
}
