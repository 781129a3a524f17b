package hcl

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"sbx/internal/config"
)

func TestAJobKnowsTheFilesThatItsTextCameFrom(t *testing.T) {
	first := jobWith(`prompts = [upper(try(file("a.md"), ""))]`)
	second := strings.Replace(jobWith(`prompts = [local.shared]`), `"j"`, `"k"`, 1)
	dir := folderOf(t, map[string]string{"job.hcl": "locals { shared = file(\"b.md\") }\n" + first + second, "a.md": "a", "b.md": "b"})
	jobs, diags := LoadJobs([]string{dir}, Options{})
	wantSilence(t, diags)
	for i, want := range [][]string{{"a.md", "b.md"}, {"b.md"}} {
		if got := slices.Sorted(maps.Keys(jobs[i].Files)); !slices.Equal(got, want) {
			t.Errorf("%s read %q", jobs[i].Name, got)
		}
	}
}

func TestALineToPasteIsNeitherWrappedNorCut(t *testing.T) {
	line := "  exclude = [" + strings.Repeat(`"a b", `, 100) + "]"
	inspect := func(config.Job) ([]string, error) { return nil, errors.New("refused:\n" + line) }
	jobs, diags := LoadJobs([]string{folderOf(t, map[string]string{"job.hcl": jobWith("max_turns = 1")})}, Options{Inspect: inspect})
	var shown strings.Builder
	if err := diags.Render(&shown, false); err != nil || jobs != nil || !strings.Contains(shown.String(), "\n"+line+"\n") {
		t.Errorf("%v, %v: %s", jobs, err, &shown)
	}
}
