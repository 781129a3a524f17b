package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// AnyModel stands for every model in the list of those that a run may call. No model has it as its id.
const AnyModel = "*"

// longContext is the suffix that asks Claude Code for a model's longer context window. No provider sees it.
const longContext = "[1m]"

// The patterns are compiled at each use, which is rare: at start-up, every command would pay.
const (
	// A model's id becomes an argument of the CLI, so neither of these can look like a flag.
	anthropicID = `^claude-[a-z0-9][a-z0-9.:-]*$`
	// bedrockResource hides the model behind it, and so stands for a model of its own.
	bedrockResource = `^arn:aws[a-z-]*:bedrock:[a-z0-9-]+:[0-9]{12}:(application-inference-profile|provisioned-model)/[a-z0-9]+$`
	// movingAlias covers Claude Code's short names, a family with no version, and the providers' own aliases.
	movingAlias = `(?i)^(default|best|opusplan|(claude-)?(opus|sonnet|haiku|fable|mythos))$|-(latest|default)$`
)

// ParseModel checks a model's id, in any provider's spelling. It refuses an alias.
func ParseModel(text string) (string, error) {
	model := CanonicalModel(text)
	if regexp.MustCompile(movingAlias).MatchString(model) {
		return "", fmt.Errorf(`%q is an alias, which moves from one model to the next: write a model's id, such as "claude-sonnet-5"`, text)
	}
	if !regexp.MustCompile(anthropicID + "|" + bedrockResource).MatchString(model) {
		return "", fmt.Errorf(`%q is not a model's id: write one such as "claude-sonnet-5"`, text)
	}
	return text, nil
}

// CanonicalModel gives Anthropic's id for a model that Bedrock, Vertex or Claude Code spells in its own way.
// It keeps a date, since two snapshots are two models. What it does not know comes back as it is.
func CanonicalModel(spelling string) string {
	model := strings.TrimSuffix(spelling, longContext)
	if id, isBedrock := cutBedrockPrefix(model); isBedrock {
		return cutBedrockVersion(id)
	}
	if name, version, isVertex := strings.Cut(model, "@"); isVertex && strings.HasPrefix(name, "claude-") {
		return name + "-" + version
	}
	return model
}

// cutBedrockPrefix reads [ARN/][GEOGRAPHY.]anthropic.ID.
func cutBedrockPrefix(model string) (id string, found bool) {
	if arn, resource, isARN := strings.Cut(model, "/"); isARN && isModelARN(arn) {
		model = resource
	}
	geography, id, found := strings.Cut(model, "anthropic.")
	isGeography := strings.Trim(geography, "abcdefghijklmnopqrstuvwxyz-") == "." && strings.HasSuffix(geography, ".") && geography[0] > '.'
	return id, found && (geography == "" || isGeography) && strings.HasPrefix(id, "claude-")
}

func isModelARN(arn string) bool {
	const arnBytes = "abcdefghijklmnopqrstuvwxyz0123456789:-"
	isARN := strings.HasPrefix(arn, "arn:aws") && strings.Trim(arn, arnBytes) == ""
	return isARN && (strings.HasSuffix(arn, ":foundation-model") || strings.HasSuffix(arn, ":inference-profile"))
}

// cutBedrockVersion removes the suffix of a model's first version. It keeps a later version, which is another model.
func cutBedrockVersion(id string) string {
	if name, found := strings.CutSuffix(id, "-v1:0"); found {
		return name
	}
	return strings.TrimSuffix(id, "-v1")
}

// CanonicalModels gives each model of a list once, by Anthropic's id, in order.
func CanonicalModels(spellings []string) (models []string) {
	for _, spelling := range spellings {
		models = append(models, CanonicalModel(spelling))
	}
	slices.Sort(models)
	return slices.Clone(slices.Compact(models))
}

// SameModel reports whether two spellings name one model.
func SameModel(a, b string) bool { return CanonicalModel(a) == CanonicalModel(b) }

// HasModel reports whether a list names a model, in any spelling.
func HasModel(models []string, model string) bool {
	return slices.ContainsFunc(models, func(listed string) bool { return SameModel(listed, model) })
}
