package proxies

import (
	"encoding/base64"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"sbx/internal/config"
	"sbx/lab/mockapi"
	"sbx/proxies/store"
)

const (
	testedModel   = "claude-haiku-4-5-20251001"
	untestedModel = "claude-opus-5"
)

func TestARunCallsOnlyItsOwnModels(t *testing.T) {
	r, _ := newModelRig(t)
	onBedrock := func(id, action string) string { return "/model/" + url.PathEscape(id) + "/" + action }
	bodyFor := func(model string) string { return `{"model":"` + model + `"}` }
	beside := func(fields string) string { return `{"model":"` + model + `",` + fields + `}` }
	counted := `{"input":{"invokeModel":{"body":"` + base64.StdEncoding.EncodeToString([]byte(bodyFor(untestedModel))) + `"}}}`
	const (
		mayNot   = "may not call the model"
		profiles = "arn:aws:bedrock:" + mockapi.AWSRegion + ":" + awsAccount + ":inference-profile/"
	)
	for _, c := range []struct{ credential, path, body, logged, refusal string }{
		{"key", "/v1/messages", bodyFor(model), model, ""},
		{"key", "/v1/messages", bodyFor(testedModel), testedModel, ""},
		{"key", "/v1/messages", beside(`"fallbacks":[{"model":"` + testedModel + `"}]`), model, ""},
		{"key", "/v1/messages", beside(`"messages":[{"content":[{"input":{"model":"haiku"},"type":"tool_use"}]}]`), model, ""},
		{"bearer", onBedrock(bedrockModel, "invoke"), bedrockBody, bedrockModel, ""},
		{"bearer", onBedrock(profiles+"global.anthropic."+testedModel+"-v1:0", "invoke"), bedrockBody, profiles + "global.anthropic." + testedModel + "-v1:0", ""},
		{"vertex", vertexModels + "claude-haiku-4-5%4020251001:rawPredict", vertexBody, "claude-haiku-4-5@20251001", ""},

		{"key", "/v1/messages", bodyFor(untestedModel), untestedModel, mayNot},
		{"key", "/v1/messages", bodyFor(model + "-5"), model + "-5", mayNot},
		{"key", "/v1/messages", bodyFor("claude-haiku-4-5"), "claude-haiku-4-5", mayNot},
		{"key", "/v1/messages", bodyFor("sonnet"), "sonnet", mayNot},
		{"key", "/v1/messages", bodyFor(config.AnyModel), config.AnyModel, mayNot},
		{"key", "/v1/messages", bodyFor(`\u001b[2J`), `\x1b[2J`, mayNot},
		{"key", "/v1/messages", `{}`, "", mayNot},
		{"key", "/v1/messages", `{"model":["` + model + `"]}`, "(not a name)", mayNot},
		{"key", "/v1/messages/count_tokens", bodyFor(untestedModel), untestedModel, mayNot},
		{"key", "/v1/messages", beside(`"fallbacks":[{"model":"` + untestedModel + `"}]`), model, mayNot},
		{"key", "/v1/messages", beside(`"fallbacks":"default"`), model, mayNot},
		{"key", "/v1/messages", beside(`"fallbacks":[{"max_tokens":1}]`), model, mayNot},
		{"key", "/v1/messages", beside(`"compaction":` + bodyFor(untestedModel)), model, mayNot},
		{"key", "/v1/messages", beside(`"tools":[` + bodyFor(untestedModel) + `]`), model, mayNot},
		{"key", "/v1/messages", beside(`"tools":[{"type":"advisor_20260301","model":"` + model + `"}]`), "", "only custom tools"},
		{"key", "/v1/messages", beside(`"m\u006fdel":"` + untestedModel + `"`), "", "is repeated"},
		{"key", "/v1/messages", beside(`"Model":"` + untestedModel + `"`), "", "could be read as"},
		{"key", "/v1/messages", beside(`"thread":{"type":"continue","previous_message_id":"msg_1"}`), "", "whole workspace"},
		{"bearer", onBedrock("us.anthropic."+untestedModel, "invoke"), bodyFor(model), "us.anthropic." + untestedModel, mayNot},
		{"bearer", onBedrock(bedrockModel, "invoke"), bodyFor(untestedModel), bedrockModel, mayNot},
		{"bearer", onBedrock(bedrockModel, "count-tokens"), counted, bedrockModel, mayNot},
		{"bearer", onBedrock(profileARN, "invoke"), bedrockBody, profileARN, mayNot},
		{"vertex", vertexModels + untestedModel + ":streamRawPredict", bodyFor(model), untestedModel, mayNot},
		{"vertex", vertexModels + model + "@latest:rawPredict", vertexBody, model + "@latest", mayNot},
		{"vertex", vertexModels + "count-tokens:rawPredict", bodyFor(untestedModel), untestedModel, mayNot},
	} {
		g, before := r.run(Grant{Credential: c.credential, Models: []string{model, testedModel}}), len(r.provider.Calls())
		got := g.post(c.path, c.body).answer()
		line, reached := g.release()[store.Credential][0], len(r.provider.Calls()) > before
		passes := c.refusal == ""
		if (got.status == 200) != passes || reached != passes || (line.Decision == Allowed) != passes || !strings.Contains(got.body, c.refusal) || line.Model != c.logged {
			t.Errorf("%s %s: got %d %s, and logged %+v", c.path, c.body, got.status, got.body, line)
		}
	}
}

func TestTheLogTellsWorkFromCounting(t *testing.T) {
	r, _ := newModelRig(t)
	g := r.run(Grant{Credential: "key"})
	g.post("/v1/messages/count_tokens", prompt).answer().want(t, 200, "")
	g.post("/v1/messages", `{"model":"`+model+`","fallbacks":[{"model":"a\u009b"}]}`).answer().want(t, 200, "")
	lines := g.release()[store.Credential]
	if !lines[0].CountsTokens || lines[1].CountsTokens || !slices.Equal(lines[1].OtherModels, []string{`a\u009b`}) {
		t.Errorf("logged %+v", lines)
	}
}

func TestAGrantWithNoModelCallsNone(t *testing.T) {
	r, _ := newModelRig(t)
	r.run(Grant{Credential: "key", Models: []string{}}).call().want(t, 403, "may not call the model")
}

func TestCallsThatNoModelWorkedOnCostNothing(t *testing.T) {
	r, _ := newModelRig(t)
	g := r.run(Grant{Credential: "key", MaxCalls: 3})
	answerStatus := func(status int) {
		r.answerWith(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })
	}
	g.call().want(t, 200, "")
	for _, status := range []int{429, 503, 529} {
		answerStatus(status)
		for range 5 {
			g.call().want(t, status, "")
			g.post("/v1/messages/count_tokens", prompt).answer().want(t, status, "")
		}
	}
	r.restart()
	answerStatus(400)
	g.call().want(t, 400, "")
	r.answerWith(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	g.call().want(t, 502, "could not be reached") // the provider has seen it
	if r.root.OverBudget(g.Grant) {
		t.Error("a run is over a budget that it has only used up")
	}
	g.call().want(t, 403, "budget of 3")
	if !r.root.OverBudget(g.Grant) {
		t.Error("the launcher cannot tell that a call was refused")
	}
}

func TestACallThatNeverLeftCostsNothing(t *testing.T) {
	r := newRig(t, config.Config{Credentials: []config.Credential{{Name: "key", Kind: config.APIKey}}})
	g := r.run(Grant{Credential: "key", MaxCalls: 1})
	g.call().want(t, 403, "not set")
	r.setSecret("key", mockapi.APIKey)
	g.call().want(t, 200, "")
}
