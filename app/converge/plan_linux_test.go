package converge

import (
	"os"
	"strings"
	"testing"

	"sbx/app/workflow"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/internal/testkit"
)

const samplePlan = "testdata/plan-v1.json"

func TestVersion1SavedPlanOpensWhole(t *testing.T) {
	sample, _ := os.ReadFile(samplePlan)
	value, _, err := planFormat.ReadNow(samplePlan)
	if again, _ := planFormat.Encode(value); err != nil || string(again) != string(sample) {
		t.Errorf("it came back as %s, %v", again, err)
	}
}

func TestASavedPlanOpensOnlyOnItsOwnHost(t *testing.T) {
	const own = "0123456789abcdef0123456789abcdef\n"
	sample, _ := os.ReadFile(samplePlan)
	for _, c := range []struct{ plan, machine, want string }{
		{string(sample), own, ""},
		{string(sample), "another\n", "planned on another host: plan again here"},
		{"kata {}\n", own, "name it with -c"},
		{"", own, "write one with sbx plan --out"},
	} {
		v := host.SeededView()
		host.Files.Seed(v, "saved", host.File{Exists: c.plan != "", Data: []byte(c.plan)}, nil)
		host.Files.Seed(v, paths.MachineID, host.File{Exists: true, Data: []byte(c.machine)}, nil)
		if _, promised, err := openPlan(v, workflow.Local(), "saved", workflow.Silent{}); !testkit.EndsWith(err, c.want) || err == nil && len(promised) != 1 {
			t.Errorf("got %v, %v; want %q", promised, err, c.want)
		}
	}
}

func TestAPlanIsRefusedIfAnyChangeHasMoved(t *testing.T) {
	change := func(id, old string, costs ...result.Cost) result.Change {
		return result.Change{ID: id, Action: result.Update, Fields: []result.Field{{Old: old}}, Costs: costs}
	}
	a, b := change("a", "1"), change("b", "1")
	if err := requireSame([]result.Change{a, b}, []result.Change{change("a", "1"), b}); err != nil {
		t.Error(err)
	}
	for moved, now := range map[string][]result.Change{
		"(a)":    {change("a", "2"), b},
		"(b)":    {a, change("b", "1", result.Cost{Kind: result.CostErase})},
		"(c)":    {a, b, change("c", "1")},
		"(a, b)": nil,
	} {
		if err := requireSame([]result.Change{a, b}, now); err == nil || !strings.Contains(err.Error(), moved) {
			t.Errorf("got %v, want %s", err, moved)
		}
	}
}
