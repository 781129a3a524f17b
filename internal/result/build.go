package result

import (
	"runtime"
	"runtime/debug"
	"time"
)

// Build is what a program was built from. Go knows no commit outside a git clone, nor in a linked worktree.
type Build struct {
	Version   string    `json:"version"`
	Commit    string    `json:"commit,omitempty"`
	Committed time.Time `json:"committed,omitzero"`
	Modified  bool      `json:"modified"` // the tree had uncommitted changes
	Go        string    `json:"go"`
	Platform  string    `json:"platform"`
}

// OwnBuild describes this program by the stamp that Go put in it.
func OwnBuild() Build {
	stamp, known := debug.ReadBuildInfo()
	if !known {
		stamp = &debug.BuildInfo{}
	}
	return describeBuild(stamp)
}

func describeBuild(stamp *debug.BuildInfo) Build {
	build := Build{Version: stamp.Main.Version, Go: stamp.GoVersion, Platform: runtime.GOOS + "/" + runtime.GOARCH}
	for _, setting := range stamp.Settings {
		switch setting.Key {
		case "vcs.revision":
			build.Commit = setting.Value
		case "vcs.time":
			build.Committed, _ = time.Parse(time.RFC3339, setting.Value)
		case "vcs.modified":
			build.Modified = setting.Value == "true"
		}
	}
	return build
}

// Origin describes the commit in words.
func (b Build) Origin() string {
	if b.Commit == "" {
		return "an unrecorded commit"
	}
	origin := "commit " + b.Commit + " of " + b.Committed.Format(time.DateOnly)
	if b.Modified {
		origin += " and uncommitted changes"
	}
	return origin
}
