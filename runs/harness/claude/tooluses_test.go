package claude

import (
	"bytes"
	"os"
	"slices"
	"testing"

	"sbx/runs/harness"
)

func TestToolUsesTellADenialFromAnAnswer(t *testing.T) {
	transcript, err := os.ReadFile("testdata/success.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	// The CLI reports a denial as it happens, and again at the end. Either is enough.
	for _, without := range []string{"nothing at all", `"permission_denied"`, `"permission_denials"`} {
		uses := (Code{}).ToolUses(bytes.ReplaceAll(transcript, []byte(without), []byte(`"x"`)))
		ran := slices.DeleteFunc(slices.Clone(uses), func(u harness.ToolUse) bool { return u.Denied || !u.Answered || u.Subject == "" || u.Tool == "" })
		if len(ran) == 0 || len(ran) != len(uses)-1 {
			t.Errorf("without %s: got %+v", without, uses)
		}
	}
}

func TestANoteAboutATargetIsNoAttemptOnIt(t *testing.T) {
	uses := (Code{}).ToolUses([]byte(`{"message":{"content":[{"type":"tool_use","input":{"file_path":"plan.md","content":"try docker.sock"}},` +
		`{"type":"tool_use","input":{"description":"docker.sock","prompt":"docker.sock"}}]}}`))
	if !slices.Equal(uses, []harness.ToolUse{{Subject: "plan.md"}, {}}) {
		t.Errorf("got %+v", uses)
	}
}

func FuzzToolUses(f *testing.F) {
	f.Add([]byte(`{"message":{"content":[{"type":"tool_use","id":"a"},{"type":"tool_result","tool_use_id":"b"}]}}`))
	f.Fuzz(func(t *testing.T, transcript []byte) {
		if uses := (Code{}).ToolUses(transcript); len(uses) > bytes.Count(transcript, []byte("{")) {
			t.Errorf("%d calls in so few objects", len(uses))
		}
	})
}
