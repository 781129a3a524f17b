package credential

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/jwt"

	"sbx/internal/config"
	"sbx/proxies/gate"
	"sbx/proxies/secret"
)

const predictPermission = "aiplatform.endpoints.predict"

// workloadPermissions each let their holder run code with an open network in the project.
var workloadPermissions = []string{
	"aiplatform.batchPredictionJobs.create", "aiplatform.customJobs.create", "aiplatform.endpoints.deploy",
	"aiplatform.extensions.import", "aiplatform.hyperparameterTuningJobs.create", "aiplatform.models.upload",
	"aiplatform.nasJobs.create", "aiplatform.notebookExecutionJobs.create", "aiplatform.notebookRuntimes.assign",
	"aiplatform.pipelineJobs.create", "aiplatform.reasoningEngines.create", "aiplatform.sandboxEnvironments.create",
	"aiplatform.schedules.create", "aiplatform.trainingPipelines.create", "aiplatform.tuningJobs.create",
}

var vertexCall = regexp.MustCompile(`^([a-z0-9][a-z0-9-]*(?:(?:@|%40)[a-z0-9]+)?):(rawPredict|streamRawPredict)$`)

// vertex is the route of a Google service account.
type vertex struct {
	cred   config.Credential
	client *http.Client
	fetch  fetchFunc
	tokens tokenCache
}

func (v *vertex) host() string {
	switch v.cred.Region {
	case "global":
		return "aiplatform.googleapis.com"
	case "us", "eu":
		return "aiplatform." + v.cred.Region + ".rep.googleapis.com"
	}
	return v.cred.Region + "-aiplatform.googleapis.com"
}

func (*vertex) maxBody() int64                 { return 30 << 20 }
func (v *vertex) renew(sentSecret string) bool { return v.tokens.drop(sentSecret) }

const googleProjectsHost = "cloudresourcemanager.googleapis.com"

func vertexModels(cred config.Credential) string {
	return "/v1/projects/" + cred.Project + "/locations/" + cred.Region + "/publishers/anthropic/models/"
}

func (v *vertex) match(path string) (call, *gate.Refusal) {
	models := vertexModels(v.cred)
	rest, ours := strings.CutPrefix(path, models)
	parts := vertexCall.FindStringSubmatch(rest)
	switch {
	case !ours || parts == nil:
		return call{}, notAModelCall(path)
	case rest == "count-tokens:rawPredict":
		return call{path: path, free: true}, nil
	}
	model := strings.Replace(parts[1], "%40", "@", 1)
	return call{path: models + model + ":" + parts[2], model: model}, nil
}

func (v *vertex) authorize(r *http.Request, _ []byte) (string, error) {
	material, err := v.fetch(r.Context())
	if err != nil {
		return "", err
	}
	token, err := v.tokens.get(r.Context(), material.Secret, func(ctx context.Context) (accessToken, error) {
		return v.mint(ctx, material.Secret)
	})
	r.Header.Set("Authorization", "Bearer "+token)
	return token, err
}

// mint gets an access token for a service account's key. It fails unless the key can call models and can create no
// workload. It checks that for each new token, because a role can grow after the key is stored.
func (v *vertex) mint(ctx context.Context, key string) (accessToken, error) {
	account, err := secret.ParseServiceAccount(key)
	if err != nil {
		return accessToken{}, permanentError("%v", err)
	}
	token, err := (&jwt.Config{
		Email: account.Email, PrivateKey: []byte(account.PrivateKey), PrivateKeyID: account.PrivateKeyID,
		Scopes: []string{"https://www.googleapis.com/auth/cloud-platform"}, TokenURL: secret.GoogleTokenURL,
	}).TokenSource(context.WithValue(ctx, oauth2.HTTPClient, v.client)).Token()
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return accessToken{}, statusError(refused.Response.StatusCode, "the request for an access token", "check that the key is not disabled")
	} else if err != nil {
		return accessToken{}, err
	}
	held, err := v.heldPermissions(ctx, token.AccessToken)
	if err != nil {
		return accessToken{}, fmt.Errorf("the key's permissions could not be checked: %w", err)
	}
	if excess := slices.DeleteFunc(slices.Clone(held), func(p string) bool { return p == predictPermission }); len(excess) > 0 {
		return accessToken{}, permanentError("the key can create workloads (%s): give its account a role that holds only %s",
			strings.Join(excess, ", "), predictPermission)
	}
	if len(held) == 0 {
		return accessToken{}, permanentError("the key cannot call models in project %s: give its account %s", v.cred.Project, predictPermission)
	}
	return accessToken{token.AccessToken, token.Expiry}, nil
}

type permissions struct {
	Permissions []string `json:"permissions"`
}

func permissionsURL(cred config.Credential) string {
	return "https://" + googleProjectsHost + "/v1/projects/" + cred.Project + ":testIamPermissions"
}

func (v *vertex) heldPermissions(ctx context.Context, token string) ([]string, error) {
	question, err := json.Marshal(permissions{append([]string{predictPermission}, workloadPermissions...)})
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, permissionsURL(v.cred), bytes.NewReader(question))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
	response, err := v.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, statusError(response.StatusCode, "testIamPermissions", "enable the Cloud Resource Manager API in the project")
	}
	var answer permissions
	err = json.NewDecoder(io.LimitReader(response.Body, maxErrorBody)).Decode(&answer)
	return answer.Permissions, err
}

// CheckVertexKey refuses a key that cannot call models, can do more than that, or cannot be checked.
func CheckVertexKey(ctx context.Context, transport *http.Transport, cred config.Credential, key string) error {
	_, err := (&vertex{cred: cred, client: newClient(transport)}).mint(ctx, key)
	return err
}
