package sandbox

import (
	"slices"
	"testing"
	"time"
)

func TestWhatPruningKeeps(t *testing.T) {
	const day = 24 * time.Hour
	now := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	ended := func(ago time.Duration, leftovers string) string {
		text, err := resultFormat.Encode(Result{Reason: Exited, Ended: now.Add(-ago), Leftovers: leftovers})
		must(t, err)
		return string(text)
	}
	for name, c := range map[string]struct {
		result        string
		keep          time.Duration
		record, image bool
	}{
		"open":             {"", day, true, true},
		"just ended":       {ended(day, ""), 30 * day, true, true},
		"on its last day":  {ended(30*day, ""), 30 * day, true, false},
		"old":              {ended(31*day, ""), 30 * day, false, false},
		"kept for ever":    {ended(999*day, ""), 0, true, false},
		"not cleared away": {ended(31*day, "a jail"), 30 * day, true, false},
		"by a later sbx":   {`{"format":"run result","version":99,"data":{}}`, day, true, true},
	} {
		run := newRun(t, Spec{Baked: []string{"image"}})
		if c.result != "" {
			appendTo(t, run.Path(resultFile), c.result)
		}
		images, err := pruneRecords([]Run{run}, c.keep, now)
		if err != nil || run.has(specFile) != c.record || slices.Contains(images, "image") != c.image {
			t.Errorf("%s: record kept %t, images %v, %v", name, run.has(specFile), images, err)
		}
	}
}
