package report

import (
	"slices"
	"strings"

	"sbx/internal/result"
)

// probesAddedIn lists the results of the escape test by the version of the format from which every report has them.
var probesAddedIn = [][]string{
	1: {
		"escape.kernel", "escape.vmm", "escape.host_files", "escape.writes", "escape.docker_socket", "escape.vsock", "escape.settings", "escape.cleanup",
		"escape.direct", "escape.dns", "escape.ipv6", "escape.host", "escape.neighbour", "escape.forged", "escape.link", "escape.metadata",
		"escape.gate", "escape.unlisted", "escape.model_api", "escape.api_paths", "escape.server_fetch", "escape.credentials", "escape.token",
		result.ModelsProbe,
	},
	2: {"escape.other_model"},
}

// missing names what a whole verification has and this one lacks.
func (r Review) missing() (parts []string) {
	isAudit := func(each result.Result) bool {
		return !strings.HasPrefix(each.ID, "escape.") && !strings.HasPrefix(each.ID, "agent.")
	}
	if !slices.ContainsFunc(r.Results, isAudit) {
		parts = append(parts, "the audit")
	}
	required := RequiredProbes(r.Version)
	absent := slices.DeleteFunc(slices.Clone(required), func(id string) bool { return len(StatusesOf(r.Results, id)) > 0 })
	if len(absent) == len(required) {
		return append(parts, "the escape test")
	}
	return append(parts, absent...)
}

// RequiredProbes are the results that a pass must have, in a version of the format.
func RequiredProbes(version int) []string {
	return slices.Concat(probesAddedIn[:min(version+1, len(probesAddedIn))]...)
}
