package hcl

import (
	"fmt"
	"regexp"

	"github.com/hashicorp/hcl/v2"

	"sbx/internal/config"
)

var packageVersion = regexp.MustCompile(`^[vV]?((?:\d+:)?\d+(?:\.\d+)*(?:[-+~][0-9A-Za-z.+~-]+)?)$`)

func decodeDocker(e *evaluator, source *hcl.Block) config.Docker {
	b := e.openFlatBlock(source, "version", "containerd")
	return config.Docker{
		Version:    parsed(b, "version", parsePackageVersion),
		Containerd: parsed(b, "containerd", parsePackageVersion),
	}
}

func parsePackageVersion(text string) (string, error) {
	match := packageVersion.FindStringSubmatch(text)
	if match == nil {
		return "", fmt.Errorf(`%q is not a package version: write one exact version, such as "26.1.5"`, text)
	}
	return match[1], nil
}
