// Package leaks finds secrets in a file, by gitleaks' rules and a few of sbx's own.
//
// It takes the rules from gitleaks and not the engine, which would slow the start of every command,
// and which lets the scanned text switch a rule off. Nothing here is parsed or compiled before it is needed.
package leaks

import (
	_ "embed"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"
	gitleaks "github.com/zricethezav/gitleaks/v8/config"
)

//go:embed rules.toml
var ownRules string

// Class says how sure it is that a secret opens something real.
type Class int

// The classes, from the mildest.
const (
	Unknown Class = iota // a key or a password, which may be a test's or the operator's
	Live                 // issued by a provider
	Stored               // the host's own credential for the model
)

var (
	// unknownRules are those of gitleaks' rules that name no provider.
	unknownRules = []string{
		"private-key", "age-secret-key", "jwt", "jwt-base64", "kubernetes-secret-yaml", "hashicorp-tf-password", "nuget-config-password",
	}
	// settingsRules go by words that source code is full of, so they are applied to settings alone.
	settingsRules = []string{"generic-api-key", "curl-auth-header", "curl-auth-user", "url-password"}
	// publicMarks are in the ids of the rules for what a provider issues, but does not keep secret or charge for.
	publicMarks = []string{"-client-id", "-access-id", "-api-id", "-pub-", "-public-", "-test-", "-browser-"}
)

// namePrefix is the pattern with which many rules match the start of a variable's name. It makes a regex many times slower,
// so it is removed, and nameStart finds the name afterwards.
const namePrefix = `[\w.-]{0,50}?`

// ruleFile is a gitleaks config.
type ruleFile struct {
	Allowlist allowlist
	Rules     []*rule
}

type rule struct {
	ID          string
	Regex       string
	Path        string
	SecretGroup int
	Entropy     float64
	Keywords    []string
	Allowlists  []*allowlist

	class        Class
	settingsOnly bool
	gitOnly      bool

	// Most rules never meet their keyword, so each part waits for its first use.
	regex, path func() *regexp.Regexp
	run         func() *run
}

// ruleSet is every rule that reads content.
type ruleSet struct {
	rules        []*rule
	placeholders *allowlist
	keywords     *keywordIndex
}

var loadRules = sync.OnceValue(func() *ruleSet {
	theirs, ours := parseRules(gitleaks.DefaultConfig), parseRules(ownRules)
	rules := slices.Concat(theirs.Rules, ours.Rules)
	rules = slices.DeleteFunc(rules, func(r *rule) bool { return r.Regex == "" }) // names.go judges names
	for _, r := range rules {
		r.prepare()
	}
	return &ruleSet{rules, &theirs.Allowlist, indexKeywords(rules)}
})

func parseRules(text string) *ruleFile {
	var file ruleFile
	if err := toml.Unmarshal([]byte(text), &file); err != nil {
		panic(err) // the text is part of the program
	}
	return &file
}

func (r *rule) prepare() {
	r.settingsOnly = slices.Contains(settingsRules, r.ID)
	r.gitOnly = strings.HasPrefix(r.ID, "git-")
	isPublic := slices.ContainsFunc(publicMarks, func(mark string) bool { return strings.Contains(r.ID, mark) })
	if !r.settingsOnly && !isPublic && !slices.Contains(unknownRules, r.ID) {
		r.class = Live
	}
	r.Regex = strings.ReplaceAll(r.Regex, namePrefix, "")
	r.regex = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(r.Regex) })
	r.path = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(r.Path) })
	r.run = sync.OnceValue(func() *run { return longestRun(r.Regex) })
}
