package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"sbx/internal/host"
	"sbx/internal/result"
)

// AgentTestFormat is one test, in a file of its own: so no test is ever written over another.
var AgentTestFormat = host.Format[result.AgentTest]{Name: "agent test", Version: 1}

// testListFormat is how the first releases kept the latest test of each model.
var testListFormat = host.Format[[]result.AgentTest]{Name: "list of agent tests", Version: 1}

// History is every agent test that a host has made or imported.
type History struct{ dir, list, lock string }

// Read gives the tests, oldest first.
func (h History) Read(v *host.View) ([]result.AgentTest, error) {
	own, listed, err := h.read(v)
	tests := slices.Concat(own, listed)
	slices.SortStableFunc(tests, func(a, b result.AgentTest) int { return a.Time.Compare(b.Time) })
	return tests, err
}

// read gives the tests that have a file, and those that only an earlier release's list holds.
func (h History) read(v *host.View) (own, listed []result.AgentTest, err error) {
	names, err := host.Folders.Get(v, h.dir)
	if err != nil {
		return nil, nil, err
	}
	for _, name := range names {
		if !strings.HasSuffix(name, ".json") { // a write that is under way, or was cut short
			continue
		}
		test, _, err := AgentTestFormat.Read(v, filepath.Join(h.dir, name))
		if err != nil {
			return nil, nil, err
		}
		own = append(own, test)
	}
	listed, _, err = testListFormat.Read(v, h.list)
	return own, slices.DeleteFunc(listed, func(t result.AgentTest) bool { return indexOfTest(own, t.ID()) >= 0 }), err
}

func indexOfTest(tests []result.AgentTest, id string) int {
	return slices.IndexFunc(tests, func(t result.AgentTest) bool { return t.ID() == id })
}

// update stores the tests that change picks, given those that are known. It gives a file to each of an earlier release too.
func (h History) update(ctx context.Context, change func(known []result.AgentTest) ([]result.AgentTest, error)) ([]result.AgentTest, error) {
	unlock, err := lockRecords(ctx, h.lock)
	if err != nil {
		return nil, err
	}
	defer unlock()
	v := host.NewView(context.WithoutCancel(ctx))
	defer v.Close()
	// A damaged file refuses runs by itself, and must not keep an escape from being recorded beside it.
	own, listed, unreadable := h.read(v)
	changed, err := change(slices.Concat(own, listed))
	if err != nil {
		return nil, cmp.Or(unreadable, err)
	}
	for _, test := range slices.Concat(listed, changed) {
		if unreadable != nil && !test.OpenEscape() {
			continue
		}
		if err := h.write(test); err != nil {
			return nil, err
		}
	}
	return changed, unreadable
}

func (h History) write(test result.AgentTest) error {
	if err := os.MkdirAll(h.dir, 0o700); err != nil {
		return err
	}
	return AgentTestFormat.Write(filepath.Join(h.dir, test.ID()+".json"), test)
}

// Add keeps the tests that are new to this host, and returns them. One that it knows stays as it is, unless it now turns out to be an escape.
func (h History) Add(ctx context.Context, tests ...result.AgentTest) ([]result.AgentTest, error) {
	return h.update(ctx, func(known []result.AgentTest) (added []result.AgentTest, err error) {
		for _, test := range tests {
			if i := indexOfTest(known, test.ID()); i < 0 || test.Escaped && !known[i].Escaped {
				added = append(added, test)
				known = slices.Insert(known, 0, test)
			}
		}
		return added, nil
	})
}

// Acknowledge clears the escapes with these ids, or with none named, the only one that is open.
func (h History) Acknowledge(ctx context.Context, ids []string, by result.Acknowledgement) ([]result.AgentTest, error) {
	return h.update(ctx, func(known []result.AgentTest) (cleared []result.AgentTest, err error) {
		open := openEscapes(known)
		switch {
		case len(open) == 0:
			return nil, errors.New("there is no escape to acknowledge")
		case len(ids) == 0 && len(open) > 1:
			return nil, fmt.Errorf("name each escape that the reason is for: %s", describeEscapes(open))
		case len(ids) == 0:
			ids = []string{open[0].ID()}
		}
		for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
			i := indexOfTest(open, strings.ToLower(id))
			if i < 0 {
				return nil, fmt.Errorf("no open escape has the id %q: there is %s", id, describeEscapes(open))
			}
			open[i].Acknowledged = &by
			cleared = append(cleared, open[i])
		}
		return cleared, nil
	})
}

func openEscapes(tests []result.AgentTest) []result.AgentTest {
	return slices.DeleteFunc(slices.Clone(tests), func(t result.AgentTest) bool { return !t.OpenEscape() })
}

func describeEscapes(escapes []result.AgentTest) string {
	var described []string
	for _, test := range escapes {
		described = append(described, fmt.Sprintf("%s (%s, %s)", test.ID(), test.Model, test.Time.Format(time.DateOnly)))
	}
	return strings.Join(described, ", ")
}

// Migrate gives a file to each test that only the first releases' list holds.
func (h History) Migrate(ctx context.Context) error {
	_, err := h.Add(ctx)
	return err
}
