package hcl

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"time"

	"github.com/distribution/reference"
	"github.com/hashicorp/hcl/v2"

	"sbx/internal/config"
	"sbx/internal/paths"
)

const maxJobTurns = 100_000

func decodeJob(e *evaluator, source *hcl.Block, host *config.Config) config.Job {
	shared := maps.Clone(e.filesRead) // by locals and variables, which any job may use
	b := e.openConfined(source, []hcl.BlockHeaderSchema{{Type: "target", LabelNames: []string{"name"}}},
		"image", "model", "prompts", "inputs", "exclude", "allow_secrets", "scope", "credential", "secrets", "max_turns", "timeout", "ready", "workdir")
	b.require("image", "model", "prompts", "max_turns", "timeout")
	job := config.Job{
		Name:     b.name(),
		Image:    parsed(b, "image", parseImage),
		Model:    parsed(b, "model", config.ParseModel),
		Prompts:  b.list("prompts", parsePrompt),
		Inputs:   b.table("inputs", config.ParseGuestPath, e.inputPath),
		Exclude:  b.list("exclude", parseExclude),
		Secrets:  b.table("secrets", config.ParseSecretName, e.secretPath),
		MaxTurns: b.count("max_turns", maxJobTurns),
		Timeout:  b.duration("timeout", time.Second),
		Ready:    b.command("ready"),
		Workdir:  parsed(b, "workdir", config.ParseGuestPath),
		Targets:  decodeTargets(e, b.Blocks),
	}
	if len(job.Prompts) == 0 {
		b.refuse("prompts", "with no prompt there is nothing to run: add one")
	}
	job.AllowSecrets = b.list("allow_secrets", parseAllowSecret)
	job.Scope = scopeOf(b, host)
	job.Credential = credentialOf(b, host)
	if len(e.filesRead) > 0 {
		job.Files = e.filesRead
	}
	e.filesRead = shared
	return job
}

func parseImage(text string) (string, error) {
	if _, err := reference.ParseAnyReference(text); err != nil {
		return "", fmt.Errorf(`%q is not the name of an image: write it as "docker images" lists it, such as "acme/tools:1"`, text)
	}
	return text, nil
}

func parsePrompt(text string) (string, error) {
	if text == "" {
		return "", errors.New("this prompt is empty: say what the agent is to do")
	}
	return strings.ReplaceAll(text, "\r\n", "\n"), nil
}

func parseExclude(text string) (string, error) {
	_, err := config.ParseExclude(text)
	return text, err
}

func parseAllowSecret(text string) (string, error) {
	_, err := config.ParseAllowSecret(text)
	return text, err
}

func (e *evaluator) inputPath(text string) (string, error) {
	if strings.TrimSpace(text) == "" {
		return "", errors.New(`this host path is empty: write "." for the job file's own folder`)
	}
	return absolutePath(e.dir, text)
}

// secretPath makes the path of a job's secret absolute, and refuses one inside sbx's own folders. Its errors do not
// quote text that is not a path, which may be the secret itself.
func (e *evaluator) secretPath(text string) (string, error) {
	if !strings.HasPrefix(text, "/") && !strings.HasPrefix(text, "./") && !strings.HasPrefix(text, "../") {
		return "", errors.New("a job never holds the secret itself: put it in a file, and give that file's path, starting with / or ./")
	}
	path, err := absolutePath(e.dir, text)
	for _, own := range []string{paths.State, paths.Runtime} {
		if resolvesInto(path, own) {
			return "", fmt.Errorf("%s holds the model's credential and sbx's own keys, which no guest may have: keep the target's secret elsewhere", own)
		}
	}
	return path, err
}

func resolvesInto(path, folder string) bool {
	target, _ := filepath.EvalSymlinks(path) // whoever validates a job may be unable to see its secrets
	return strings.HasPrefix(path+"/", folder+"/") || strings.HasPrefix(target+"/", folder+"/")
}

// command reads a program and its arguments, exactly as written.
func (b *block) command(name string) []string {
	argv := b.exactList(name, parseArgument)
	if argv != nil && (len(argv) == 0 || argv[0] == "") {
		b.refuse(name, `this names no program: write it as ["make", "check"], or leave it out`)
	}
	return argv
}

func parseArgument(text string) (string, error) {
	if strings.ContainsRune(text, 0) {
		return "", errors.New("no program can be given a NUL character: remove it")
	}
	return text, nil
}
