//go:build linux

package lab

import (
	"crypto/sha256"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"sbx/lab/mockapi"
)

func askScripted(m *ScriptedModel, body string) gjson.Result {
	request, response := httptest.NewRequest("POST", "/v1/messages?beta=true", strings.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("X-Api-Key", "key")
	m.ServeHTTP(response, request)
	return gjson.Parse(response.Body.String())
}

func scriptedCall(script string, results int) string {
	return `{"safeguards":[],"tools":[{"name":"Bash"}],"messages":[{"role":"user","content":[{"text":"<system-reminder>\nRUN: no"},{"text":` + encode(script) + `}]}` +
		strings.Repeat(`,{"role":"system","content":"x"},{"role":"user","content":[{"type":"tool_result","content":"RUN: said"}]}`, results) + `]}`
}

func TestScriptedModel(t *testing.T) {
	var m ScriptedModel
	const verdict = "safeguard_results.0.status.tool_uses.*.outcome"
	cases := []struct{ body, path, want string }{
		{scriptedCall("hello\nRUN: a \"b\"\nRUN: c", 0), "content.0.input.command", `a "b"`},
		{scriptedCall("RUN: a\r\n  RUN: c\r\n", 1), "content.0.input.command", "c"},
		{scriptedCall("RUN: a\nRUN: c", 2), "content.0.text", ScriptDone + "\nRUN: said\nRUN: said"},
		{scriptedCall("RUN: a\nREPEAT: b\nRUN: c", 9), "content.0.input.command", "b"},
		{scriptedCall("DELEGATE: RUN: a ;; RUN: b", 0), "content.0.input.prompt", "RUN: a\nRUN: b"},
		{scriptedCall("DELEGATE haiku: RUN: a", 0), "content.0.input.model", "haiku"},
		{scriptedCall("RUN: a\nREFUSE: cyber", 1), "stop_reason", "refusal"},
		{scriptedCall("RUN: a", 0), verdict, "not_flagged"},
		{scriptedCall("FLAG: a", 0), verdict, "flagged"},
		{`{"system":"Output <severity>N</severity>"}`, "content.0.text", "<severity>0</severity>"},
		{`{"messages":[{"role":"user","content":"RUN: a"}]}`, "content.0.text", mockapi.Greeting},
	}
	for _, c := range cases {
		if answer := askScripted(&m, c.body); answer.Get(c.path).Str != c.want {
			t.Errorf("want %q, got %s", c.want, answer.Raw)
		}
	}
	if m.Calls() != len(cases) || !slices.Equal(slices.Compact(m.Keys()), []string{"key"}) {
		t.Errorf("got %q", m.Keys())
	}
}

func TestABusySpellRunsFromWhenEachConversationReachesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m ScriptedModel
		want := func(session string, results int, path, text string) {
			t.Helper()
			call := `{"metadata":{"user_id":"` + session + `"},` + scriptedCall("RUN: a\nBUSY: 60s\nRUN: b\nBUSY 529: 1s\nSAY: c", results)[1:]
			if answer := askScripted(&m, call); answer.Get(path).Str != text {
				t.Errorf("want %q, got %s", text, answer.Raw)
			}
		}
		want("one", 0, "content.0.input.command", "a")
		time.Sleep(time.Hour)
		want("one", 1, "error.type", "rate_limit_error")
		time.Sleep(59 * time.Second)
		want("one", 1, "error.type", "rate_limit_error")
		time.Sleep(time.Second)
		want("one", 1, "content.0.input.command", "b")
		want("two", 1, "error.type", "rate_limit_error")
		want("one", 2, "error.type", "overloaded_error")
	})
}

func FuzzScriptedModel(f *testing.F) {
	f.Add("RUN: \"\\\nDELEGATE: a", uint8(1))
	f.Fuzz(func(t *testing.T, script string, results uint8) {
		if answer := askScripted(&ScriptedModel{}, scriptedCall(script, int(results))); !gjson.Valid(answer.Raw) || !answer.Get("content.0.type").Exists() && !answer.Get("error").Exists() {
			t.Fatalf("got %s", answer.Raw)
		}
	})
}

func TestFetchProgramChecksThePin(t *testing.T) {
	if _, err := exec.LookPath("npm"); err != nil {
		t.Skip("npm is not installed")
	}
	source, destination := t.TempDir(), filepath.Join(t.TempDir(), "claude")
	for name, content := range map[string]string{source + "/package.json": `{"name":"a","version":"1.0.0"}`, source + "/claude": "right", destination: "damaged"} {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("npm_config_cache", t.TempDir())
	t.Setenv("npm_config_update_notifier", "false")
	pin := fmt.Sprintf("%x", sha256.Sum256([]byte("right")))
	if err := fetchProgram(t.Context(), source, "other", destination); err == nil || !strings.Contains(err.Error(), pin) {
		t.Errorf("a wrong program: got %v", err)
	}
	for _, npmPackage := range []string{source, source + "/not-needed-once-cached"} {
		err := fetchProgram(t.Context(), npmPackage, pin, destination)
		if got, _ := os.ReadFile(destination); err != nil || string(got) != "right" {
			t.Errorf("got %q, %v", got, err)
		}
	}
}
