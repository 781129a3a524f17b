package result

import (
	"runtime/debug"
	"testing"
)

func TestABuildSaysWhereItCameFrom(t *testing.T) {
	stamped := func(modified string) []debug.BuildSetting {
		return []debug.BuildSetting{
			{Key: "vcs.revision", Value: "3f9c"}, {Key: "vcs.time", Value: "2027-01-02T08:00:00Z"}, {Key: "vcs.modified", Value: modified},
		}
	}
	for want, settings := range map[string][]debug.BuildSetting{
		"an unrecorded commit":                              nil,
		"commit 3f9c of 2027-01-02":                         stamped("false"),
		"commit 3f9c of 2027-01-02 and uncommitted changes": stamped("true"),
	} {
		build := describeBuild(&debug.BuildInfo{Main: debug.Module{Version: "v1.2.3"}, Settings: settings})
		if build.Origin() != want || build.Version != "v1.2.3" {
			t.Errorf("got %s from %s, want v1.2.3 from %s", build.Version, build.Origin(), want)
		}
	}
}
