package config

import (
	"fmt"
	"path"
	"regexp"
	"strings"
	"unicode"
)

var (
	reservedGuestPath = regexp.MustCompile(`^/(\.sbx|proc|sys|dev)(/|$)`)
	variableName      = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	// In any case, since programs read http_proxy as well as HTTP_PROXY.
	reservedVariable = regexp.MustCompile(`(?i)^((ANTHROPIC|CLAUDE|SBX)_.*|.*_PROXY|AWS_BEARER_TOKEN_BEDROCK|AWS_REGION|CLOUD_ML_REGION|DISABLE_UPDATES)$`)
)

// ParseGuestPath cleans a path in the guest, and refuses one that a job may not fill.
func ParseGuestPath(text string) (string, error) {
	clean := path.Clean(text)
	switch {
	case !path.IsAbs(clean) || strings.ContainsFunc(clean, unicode.IsControl):
		return "", fmt.Errorf(`%q is not an absolute path in the guest: write one such as "/src"`, text)
	case clean == "/" || reservedGuestPath.MatchString(clean):
		return "", fmt.Errorf(`%q belongs to the guest's system or to sbx: choose a folder such as "/src"`, text)
	}
	return clean, nil
}

// ParseVariableName accepts a name that a shell can read from its environment.
func ParseVariableName(text string) (string, error) {
	if !variableName.MatchString(text) {
		return "", fmt.Errorf("%q cannot name an environment variable: use letters, digits and _, and no digit first", text)
	}
	return text, nil
}

// ParseSecretName is ParseVariableName without the names that lead a guest to its model and its proxies.
func ParseSecretName(text string) (string, error) {
	if reservedVariable.MatchString(text) {
		return "", fmt.Errorf("%s would shadow the model's credential or a variable that sbx sets: choose another name; the model's credential goes to `sbx credential set`", text)
	}
	return ParseVariableName(text)
}
