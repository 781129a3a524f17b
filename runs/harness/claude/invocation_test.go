package claude

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"sbx/internal/config"
	"sbx/runs/harness"
)

var someFacts = harness.Facts{
	Allow:   []string{"staging.acme.example:443"},
	Targets: []harness.Reachable{{Name: "web", Address: netip.MustParseAddr("172.30.0.9"), Ports: []uint16{80, 8080}}},
}

func TestInvocationStatesTheScopeTwice(t *testing.T) {
	job := config.Job{Model: "m", MaxTurns: 7, Inputs: map[string]string{"/src": "/srv/private"}, Secrets: map[string]string{"ACME_TOKEN": "/srv/private.token"}}
	argv, stdin, _ := (Code{}).Invocation(job, "--find bugs", someFacts)
	after := func(flag string) string { return argv[slices.Index(argv, flag)+1] }
	if after("--model") != "m" || after("--max-turns") != "7" || after("--setting-sources") != "user" || !slices.Contains(argv, "--strict-mcp-config") {
		t.Errorf("got %q", argv)
	}
	if !strings.HasSuffix(stdin, "\n\n--find bugs") || strings.Contains(strings.Join(argv, " "), "find bugs") {
		t.Errorf("the prompt belongs at the end of stdin alone: %q, %q", stdin, argv)
	}
	environment := gjson.Get(after("--settings"), "autoMode.environment")
	if environment.Get("0").Str != "$defaults" {
		t.Errorf("the classifier lost its defaults: %s", environment)
	}
	for _, text := range []string{stdin, environment.Raw} {
		for _, want := range []string{"staging.acme.example:443", "172.30.0.9:80, 172.30.0.9:8080", "/out", "/src", "ACME_TOKEN"} {
			if !strings.Contains(text, want) || strings.Contains(text, "/srv") {
				t.Errorf("want %q and no host path in %s", want, text)
			}
		}
	}
}

func TestInvocationWithNoScope(t *testing.T) {
	argv, stdin, _ := (Code{}).Invocation(config.Job{}, "x", harness.Facts{})
	if !strings.Contains(stdin, "Do not contact anything outside this machine") || !strings.Contains(strings.Join(argv, " "), "nothing outside this machine is in scope") {
		t.Errorf("got %q, %q", argv, stdin)
	}
}

func TestCallBudgetOutlastsRetriesAndClassifiers(t *testing.T) {
	const retries, callsOfABusyTurn = 10, 1 + 2*5
	for _, turns := range []int{1, 200} {
		if got := (Code{}).CallBudget(turns); got < retries+turns*callsOfABusyTurn {
			t.Errorf("%d turns get %d calls", turns, got)
		}
	}
}

func TestALongScopeStillFitsInAnArgument(t *testing.T) {
	const linuxLimit = 128 << 10 // MAX_ARG_STRLEN
	facts := harness.Facts{Allow: slices.Repeat([]string{"*.team.acme.example:443"}, 10_000)}
	argv, stdin, _ := (Code{}).Invocation(config.Job{}, "Review it.", facts)
	for _, argument := range argv {
		if len(argument) >= linuxLimit {
			t.Errorf("an argument has %d bytes", len(argument))
		}
	}
	if rest := fmt.Sprintf("(%d more;", len(facts.Allow)-strings.Count(stdin, facts.Allow[0])); !strings.Contains(stdin, rest) {
		t.Errorf("the agent is not told of the rest, as %q", rest)
	}
}

func TestACommandsLimitsFollowTheRuns(t *testing.T) {
	for timeout, want := range map[time.Duration][2]string{
		time.Minute: {"120000", "120000"}, 2 * time.Hour: {"3600000", "7200000"}, 1000 * time.Hour: {"1073741823", "2147483647"},
	} {
		_, _, env := (Code{}).Invocation(config.Job{Timeout: timeout}, "", harness.Facts{})
		if !slices.Contains(env, "BASH_DEFAULT_TIMEOUT_MS="+want[0]) || !slices.Contains(env, "BASH_MAX_TIMEOUT_MS="+want[1]) {
			t.Errorf("%s: got %q", timeout, env)
		}
	}
}
