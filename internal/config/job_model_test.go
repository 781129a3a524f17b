package config

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

const applicationProfile = "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/abc123"

func TestEachProvidersSpellingIsTheModel(t *testing.T) {
	for spelling, want := range map[string]string{
		"claude-sonnet-5":                                  "claude-sonnet-5",
		"claude-sonnet-4-6[1m]":                            "claude-sonnet-4-6",
		"claude-mythos-preview":                            "claude-mythos-preview",
		"anthropic.claude-sonnet-5":                        "claude-sonnet-5",
		"global.anthropic.claude-opus-4-6-v1[1m]":          "claude-opus-4-6",
		"us-gov.anthropic.claude-sonnet-4-5-20250929-v1:0": "claude-sonnet-4-5-20250929",
		"claude-sonnet-4-5@20250929":                       "claude-sonnet-4-5-20250929",
		"us.anthropic.claude-opus-4-6-v2:0":                "claude-opus-4-6-v2:0",
		applicationProfile:                                 applicationProfile,

		"arn:aws:bedrock:us-east-1::foundation-model/anthropic.claude-opus-5":                   "claude-opus-5",
		"arn:aws:bedrock:eu-west-1:123456789012:inference-profile/eu.anthropic.claude-sonnet-5": "claude-sonnet-5",
	} {
		if parsed, err := ParseModel(spelling); parsed != spelling || CanonicalModel(spelling) != want {
			t.Errorf("%s: got %q, %v", spelling, CanonicalModel(spelling), err)
		}
	}
}

func TestWhatNamesNoOneModelIsRefused(t *testing.T) {
	for complaint, texts := range map[string][]string{
		"is an alias": {
			"sonnet", "Opus", "haiku", "fable", "sonnet[1m]", "opusplan", "default", "best", "claude-sonnet",
			"claude-3-7-sonnet-latest", "claude-sonnet-5@latest", "claude-sonnet-5@default",
		},
		"is not a model's id": {
			"", AnyModel, "--help", "gpt-5", "Claude-Sonnet-5", "claude-sonnet-5 ", "claude-sonnet-5\n", "-x.anthropic.claude-sonnet-5",
			"a b.anthropic.claude-sonnet-5", "amazon.nova-pro-v1:0", applicationProfile + "/anthropic.claude-sonnet-5",
			"arn:aws:bedrock:us-east-1:123456789012:prompt-router/anthropic.claude-sonnet-5",
		},
	} {
		for _, text := range texts {
			if _, err := ParseModel(text); err == nil || !strings.Contains(err.Error(), complaint) {
				t.Errorf("%q: got %v", text, err)
			}
		}
	}
}

func TestSpellingsAgreeExactlyWhenTheirModelsDo(t *testing.T) {
	spell := func(t *rapid.T) (model, spelling string) {
		name := rapid.StringMatching(`claude-(opus|sonnet)-[45](-[56])?`).Draw(t, "name")
		date := rapid.SampledFrom([]string{"", "-20250929", "-20251101"}).Draw(t, "date")
		bedrock := rapid.StringMatching(`(us\.|global\.|us-gov\.)?anthropic\.`).Draw(t, "prefix") + name + date +
			rapid.SampledFrom([]string{"", "-v1", "-v1:0"}).Draw(t, "version")
		spellings := []string{name + date, name + strings.Replace(date, "-", "@", 1), bedrock, bedrock + longContext}
		return name + date, rapid.SampledFrom(spellings).Draw(t, "spelling")
	}
	rapid.Check(t, func(t *rapid.T) {
		one, oneSpelling := spell(t)
		other, otherSpelling := spell(t)
		if CanonicalModel(oneSpelling) != one || SameModel(oneSpelling, otherSpelling) != (one == other) {
			t.Fatalf("%s is %s, and %s is %s", oneSpelling, CanonicalModel(oneSpelling), otherSpelling, CanonicalModel(otherSpelling))
		}
	})
}

func FuzzParseModel(f *testing.F) {
	for _, seed := range []string{"sonnet", "us.anthropic.claude-opus-4-6-v1[1m]", "claude-haiku-4-5@20251001", applicationProfile} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := ParseModel(text); err != nil {
			return
		}
		isOdd := func(r rune) bool { return r <= ' ' || r > '~' }
		if model := CanonicalModel(text); text[0] == '-' || strings.ContainsFunc(text, isOdd) || CanonicalModel(model) != model {
			t.Errorf("took %q for %q", text, model)
		}
	})
}

func TestACredentialsListKeepsAProvidersSpellingApart(t *testing.T) {
	credential := Credential{Name: "aws", Models: []string{"claude-opus-5", "eu.anthropic.claude-sonnet-5"}}
	for spelling, want := range map[string]bool{
		"us.anthropic.claude-opus-5": true, "eu.anthropic.claude-sonnet-5": true, "global.anthropic.claude-sonnet-5": false, "claude-opus-5-5": false,
	} {
		if credential.Allows(spelling) != want {
			t.Errorf("%s: want %t", spelling, want)
		}
	}
	if credential.CheckModel("claude-sonnet-5") != nil || credential.CheckModel("claude-haiku-5-5") == nil {
		t.Error("a job's model is not judged by what it spells")
	}
}
