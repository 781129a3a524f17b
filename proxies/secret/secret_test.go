package secret

import (
	"bytes"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/http/httpguts"
	"pgregory.net/rapid"

	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/lab/mockapi"
	"sbx/proxies/store"
)

func TestReadForgivesTheSpaceAroundASecret(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		key := "sk-ant-api03-" + rapid.StringMatching(`[A-Za-z0-9_-]{1,100}`).Draw(t, "key")
		text := rapid.SampledFrom([]string{"", " ", "\ufeff"}).Draw(t, "before") + key + rapid.SampledFrom([]string{"", "\n", "\r\n"}).Draw(t, "after")
		if got, err := Read(config.APIKey, strings.NewReader(text)); got != key {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}

func TestReadRefusesWithoutQuoting(t *testing.T) {
	account := func(from, to string) string { return strings.Replace(mockapi.ServiceAccountKey(), from, to, 1) }
	for _, c := range []struct {
		kind         config.CredentialKind
		text, reason string
	}{
		{config.APIKey, " \n", "is empty"},
		{config.APIKey, "hush", "not one word"},
		{config.APIKey, "hush-hush\r\nX-Injected: 1", "not one word"},
		{config.APIKey, `"sk-ant-api03-hush"`, "not one word"},
		{config.APIKey, "ANTHROPIC_API_KEY=sk-ant-api03-hush", "variable's name"},
		{config.APIKey, strings.Repeat("hush", maxSecret), "is over"},
		{config.APIKey, "sk-ant-oat01-hush", `kind "oauth"`},
		{config.APIKey, "sk-ant-admin01-hush", "admin key"},
		{config.Bedrock, "sk-ant-api03-hush", `kind "api_key"`},
		{config.Bedrock, "AKIAhushhush", "only the id"},
		{config.Bedrock, `{"AccessKeyId":"hush-hush"}`, "SecretAccessKey"},
		{config.Bedrock, `{"AccessKeyId":"hush-hush","SecretAccessKey":"hush-hush","Expiration":"2020-01-01T00:00:00+00:00"}`, "session ended"},
		{config.Vertex, `{"type":"authorized_user","refresh_token":"hush"}`, "application default credentials"},
		{config.Vertex, account("service_account", "external_account"), "not a service account"},
		{config.Vertex, account("oauth2.googleapis.com", "hush.test"), "token_uri"},
		{config.Vertex, account("MII", "hush"), "damaged"},
		{config.WIF, "hush-hush", "no secret to store"},
	} {
		if _, err := Read(c.kind, strings.NewReader(c.text)); err == nil || !strings.Contains(err.Error(), c.reason) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s %.40q: got %v, want %q", c.kind, c.text, err, c.reason)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(mockapi.AWSKeys)
	f.Add(mockapi.BedrockToken + "\n")
	f.Fuzz(func(t *testing.T, text string) {
		got, err := Read(config.Bedrock, strings.NewReader(text))
		if keys, _ := ParseAWSKeys(got, time.Time{}); IsAWSKeys(got) {
			got = keys.AccessKeyID + keys.SessionToken
		}
		if err == nil && (got == "" || !httpguts.ValidHeaderFieldValue(got)) {
			t.Fatalf("%q cannot go in a header", got)
		}
	})
}

func TestTheStoredFormStaysReadable(t *testing.T) {
	sample, err := os.ReadFile("testdata/credential-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	root, cred := store.Root(t.TempDir()), config.Credential{Name: "main", Kind: config.APIKey}
	if err := Store(root, cred, "a-sample-secret"); err != nil {
		t.Fatal(err)
	}
	if written, _ := os.ReadFile(Path(root, "main")); !bytes.Equal(written, sample) {
		t.Errorf("wrote %s", written)
	}
	if folder, err := os.Stat(root.Path(paths.Secrets)); err != nil || folder.Mode().Perm() != 0o700 {
		t.Errorf("the folder is %v, %v", folder, err)
	}
	if material, err := Load(host.NewView(t.Context()), root, cred); material.Secret != "a-sample-secret" {
		t.Errorf("got %+v, %v", material, err)
	}
	cred.Kind = config.Bedrock
	if _, err := Load(host.NewView(t.Context()), root, cred); !errors.Is(err, ErrNotSet) {
		t.Errorf("as another kind: got %v", err)
	}
}

func TestFederationRefuses(t *testing.T) {
	const profile = `{"organization_id":"o","authentication":{"type":"oidc_federation","federation_rule_id":"r","identity_token":{"source":"file","path":"/token"}}}`
	t.Setenv("ANTHROPIC_ORGANIZATION_ID", "from-the-environment")
	for reason, files := range map[string][2]string{
		"a user's login":      {`{"authentication":{"type":"user_oauth"}}`, mockapi.Assertion},
		"is incomplete":       {strings.Replace(profile, `"o"`, `""`, 1), mockapi.Assertion},
		"absolute path":       {strings.Replace(profile, "/token", "token", 1), mockapi.Assertion},
		"does not hold a JWT": {profile, "root:hush:19000:0:99999:7:::"},
		"/token is missing":   {profile, ""},
	} {
		v := host.SeededView()
		for i, path := range []string{"/profile", "/token"} {
			host.Files.Seed(v, path, host.File{Exists: files[i] != "", Data: []byte(files[i])}, nil)
		}
		if _, err := Load(v, store.Host, config.Credential{Kind: config.WIF, Profile: "/profile"}); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("got %v, want %q", err, reason)
		}
	}
}

func TestTheKeeperGivesOnlyDeclaredCredentials(t *testing.T) {
	k := keeper{root: store.Root(t.TempDir())}
	declared := config.Config{Credentials: []config.Credential{{Name: "main", Kind: config.APIKey}}}
	for _, c := range []struct {
		cfg   config.Config
		name  string
		given bool
	}{{declared, "main", true}, {declared, "../applied", false}, {config.Config{}, "main", false}} {
		if err := store.PolicyFormat.Write(k.root.Path(paths.ProxyPolicy), store.NewPolicy(c.cfg)); err != nil {
			t.Fatal(err)
		}
		if _, err := k.credential(host.NewView(t.Context()), c.name); (err == nil) != c.given {
			t.Errorf("%s: got %v", c.name, err)
		}
	}
}

func FuzzIsSingleUse(f *testing.F) {
	f.Add("a", "eyJ.!.x")
	f.Fuzz(func(t *testing.T, jti, text string) {
		isSingleUse := func(assertion string) bool { return Federation{Assertion: assertion}.IsSingleUse() }
		if !isSingleUse(mockapi.SingleUseAssertion(jti)) || isSingleUse(mockapi.Assertion) || isSingleUse(text) && !strings.Contains(text, ".") {
			t.Errorf("misjudged the jti %q, or the text %q", jti, text)
		}
	})
}
