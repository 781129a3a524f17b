package hcl

import (
	"errors"
	"maps"
	"net/url"
	"regexp"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"sbx/internal/config"
)

var urlScheme = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*:/`)

func decodeKata(e *evaluator, source *hcl.Block, arch string) config.Kata {
	b := e.openFlatBlock(source, "version", "sha256", "source", "vcpus", "memory")
	kata := config.Kata{
		Version: parsed(b, "version", config.ParseKataVersion),
		SHA256:  parsed(b, "sha256", config.ParseSHA256),
		Source:  parsed(b, "source", func(text string) (string, error) { return parseSource(e.dir, text) }),
		VCPUs:   b.count("vcpus", config.MaxVCPUs),
		Memory:  b.size("memory", config.MinMemory),
	}
	if kata.Version != "" && !b.has("sha256") {
		if _, err := config.KataPin(kata.Version, arch); err != nil {
			b.refuse("sha256", "%s", err)
		}
	}
	return kata
}

// parseSource accepts a path, or an https URL that holds no credentials. Its errors never quote a URL, which may hold a
// password.
func parseSource(dir, text string) (string, error) {
	if !urlScheme.MatchString(text) {
		return absolutePath(dir, text)
	}
	address, err := url.Parse(text)
	if err != nil || address.Scheme != "https" || address.Hostname() == "" {
		return "", errors.New("this is not an https URL: write one as https://HOST/PATH, or give the path of a file")
	}
	if address.User != nil || slices.ContainsFunc(slices.Collect(maps.Keys(address.Query())), secretName.MatchString) {
		return "", errors.New("this URL holds credentials, which plans and reports would show: download the archive yourself and give its path")
	}
	return address.String(), nil
}
