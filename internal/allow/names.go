package allow

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// ErrModelAPI marks a host where a guest could use a key of its own, and with it the provider's storage and tools.
var ErrModelAPI = errors.New("a model API, which only the credential proxy may reach; remove it and use a credential block")

var (
	errMetadata = errors.New("a cloud metadata service, which hands out the host's own credentials; remove it")
	errLoopback = errors.New("loopback, which is the host itself; run the service as a job's target or on another machine")
)

// forbiddenDomains are refused together with every name below them.
var forbiddenDomains = map[string]error{
	"anthropic.com":              ErrModelAPI,
	"claude.ai":                  ErrModelAPI,
	"claude.com":                 ErrModelAPI,
	"services.ai.azure.com":      ErrModelAPI,
	"metadata":                   errMetadata,
	"metadata.goog":              errMetadata,
	"metadata.google.internal":   errMetadata,
	"instance-data":              errMetadata,
	"instance-data.ec2.internal": errMetadata,
	"localhost":                  errLoopback,
	"localhost.localdomain":      errLoopback,
}

// The clouds serve models beside everything else, under names that vary by region.
var (
	cloudModelHost = regexp.MustCompile(`(^|\.)(bedrock[a-z-]*|aws-external-anthropic)\.([a-z0-9-]+\.)+(amazonaws\.com(\.cn)?|api\.aws)$` +
		`|(^|[.-])aiplatform\.([a-z0-9-]+\.)*googleapis\.com$`)
	cloudModelParent = regexp.MustCompile(`^([a-z]+(-[a-z]+)+-[0-9]+\.)?(vpce\.)?(amazonaws\.com(\.cn)?|api\.aws)$` +
		`|^(([a-z0-9-]+\.)?rep\.|mtls\.)?googleapis\.com$`)
)

// VetName says why a canonical name is never reachable, or returns nil.
func VetName(name string) error {
	for domain := name; domain != ""; domain = parent(domain) {
		if why := forbiddenDomains[domain]; why != nil {
			return fmt.Errorf("%s is %w", name, why)
		}
	}
	mentionsModels := func(word string) bool { return strings.Contains(name, word) }
	if slices.ContainsFunc([]string{"bedrock", "anthropic", "aiplatform"}, mentionsModels) && cloudModelHost.MatchString(name) {
		return fmt.Errorf("%s is %w", name, ErrModelAPI)
	}
	return nil
}

func vetWildcard(domain string) error {
	if err := VetName(domain); err != nil {
		return err
	}
	if parent(domain) == "" {
		return errEverything
	}
	if cloudModelParent.MatchString(domain) {
		return fmt.Errorf("it covers %w, or name the hosts you need", ErrModelAPI)
	}
	for forbidden, why := range forbiddenDomains {
		if strings.HasSuffix(forbidden, "."+domain) {
			return fmt.Errorf("it covers %s, %w", forbidden, why)
		}
	}
	return nil
}

// parent drops the first label, and gives "" for a name with only one.
func parent(name string) string {
	_, rest, _ := strings.Cut(name, ".")
	return rest
}

// Cause returns the text of an error of VetName or VetAddr without its remedy, which is meant for the config's author
// and not for a guest.
func Cause(err error) string {
	cause, _, _ := strings.Cut(err.Error(), "; ")
	return cause
}
