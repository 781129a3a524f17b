package mockapi

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// The models that each cloud's mock has, as that cloud spells them.
var (
	bedrockModels = []string{"claude-sonnet-5", "claude-opus-5", "claude-opus-4-6-v1", "claude-haiku-4-5-20251001-v1:0"}
	vertexModels  = []string{"claude-sonnet-5", "claude-opus-5", "claude-opus-4-6", "claude-haiku-4-5@20251001"}
)

// checkCall refuses what a cloud would, of a call that it has authenticated.
func checkCall(r *http.Request, body []byte) error {
	switch r.Host {
	case bedrockHost:
		return checkBedrockCall(r, gjson.ParseBytes(body))
	case vertexHost:
		return checkVertexCall(r, VertexRegion, gjson.ParseBytes(body))
	case globalHost:
		return checkVertexCall(r, "global", gjson.ParseBytes(body))
	}
	return nil
}

func checkBedrockCall(r *http.Request, body gjson.Result) error {
	parts := strings.Split(r.URL.Path, "/")
	id, action := parts[len(parts)-2], parts[len(parts)-1]
	geography, model, _ := strings.Cut(id, "anthropic.")
	isOwnProfile := strings.Contains(r.URL.Path, ":application-inference-profile/")
	switch {
	case strings.Count(r.URL.EscapedPath(), "/") != 3:
		return errors.New("the slash in an ARN is not escaped")
	case !isOwnProfile && (!slices.Contains(bedrockModels, model) || !slices.Contains([]string{"", "us.", "global."}, geography)):
		return fmt.Errorf("%s is not a model in %s", id, AWSRegion)
	case action == "count-tokens":
		return nil
	case !isOwnProfile && geography == "":
		return fmt.Errorf("%s has no on-demand throughput: it needs an inference profile", id)
	case body.Get("model").Exists() || body.Get("stream").Exists():
		return errors.New("the model and the streaming are for the path to say")
	}
	return checkVersion(body, "bedrock-2023-05-31")
}

func checkVertexCall(r *http.Request, location string, body gjson.Result) error {
	call, isHere := strings.CutPrefix(r.URL.Path, "/v1/projects/"+Project+"/locations/"+location+"/publishers/anthropic/models/")
	model, _, _ := strings.Cut(call, ":")
	switch {
	case !isHere:
		return fmt.Errorf("%s serves only the location %s", r.Host, location)
	case model == "count-tokens":
		return nil
	case !slices.Contains(vertexModels, model):
		return fmt.Errorf("%s is not a publisher's model", model)
	case body.Get("model").Exists():
		return errors.New("the model is for the path to say")
	}
	return checkVersion(body, "vertex-2023-10-16")
}

func checkVersion(body gjson.Result, version string) error {
	if body.Get("anthropic_version").Str != version {
		return fmt.Errorf("anthropic_version must be %s", version)
	}
	return nil
}
