package image

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"sbx/internal/config"
	"sbx/internal/testkit"
)

func TestTheRecordListsWhatWasLetIn(t *testing.T) {
	dir := t.TempDir()
	testkit.Must(t, os.WriteFile(dir+"/.env", []byte("PASSWORD=hunter2"), 0o600))
	testkit.Must(t, os.WriteFile(dir+"/.git", []byte("gitdir: "+dir+"/gone"), 0o600))
	job := config.Job{Inputs: map[string]string{"/src": dir}, AllowSecrets: []string{".env"}}
	spec, err := Bake(t.Context(), job, config.Config{Storage: config.Storage{ContainerDisk: config.MiB}})
	testkit.Must(t, err)
	record, err := json.Marshal(spec)
	testkit.Must(t, err)
	const want = `"findings":[{"path":"/src/.env","rules":["secret-file-name"],"reason":"allowed"}],"notes":["\"/src\" has no git history`
	if !strings.Contains(string(record), want) || strings.Contains(string(record), "hunter2") {
		t.Errorf("got %s", record)
	}
}

func TestBakeRefusesAnInputWithTheHostsCredential(t *testing.T) {
	token := t.TempDir() + "/identity"
	testkit.Must(t, os.WriteFile(token, []byte("made-up-identity\n"), 0o600))
	job := config.Job{Inputs: map[string]string{"/token": token}, AllowSecrets: []string{"/token"}}
	_, err := Bake(t.Context(), job, config.Config{Credentials: []config.Credential{{Name: "federated", Kind: config.WIF, TokenFile: token}}})
	if err == nil || !strings.Contains(err.Error(), "this host's credential") {
		t.Errorf("got %v", err)
	}
}
