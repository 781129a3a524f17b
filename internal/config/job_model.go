package config

import (
	"fmt"
	"regexp"
)

// A model's name becomes an argument of the CLI, so it must not look like a flag.
var modelName = regexp.MustCompile(`^[A-Za-z0-9][\w.:/@\[\]-]*$`)

// ParseModel checks a model's id.
func ParseModel(text string) (string, error) {
	if !modelName.MatchString(text) {
		return "", fmt.Errorf(`%q is not a model's id: write one such as "claude-sonnet-5"`, text)
	}
	return text, nil
}
