package image

import (
	"slices"
	"testing"
	"time"

	"sbx/internal/paths"
	"sbx/internal/testkit"
	"sbx/runs/record"
)

func TestWhatPruningKeeps(t *testing.T) {
	const day = 24 * time.Hour
	now := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	ended := func(ago time.Duration, leftovers string) string {
		text, err := record.ResultFormat.Encode(record.Result{Reason: record.Exited, Ended: now.Add(-ago), Leftovers: leftovers})
		testkit.Must(t, err)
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
		run, err := record.Create(paths.Root(t.TempDir()), record.Spec{Baked: []string{"image"}})
		testkit.Must(t, err)
		if c.result != "" {
			testkit.Append(t, run.Path(record.ResultFile), c.result)
		}
		images, err := pruneRecords([]record.Run{run}, c.keep, now)
		if err != nil || run.Has(record.SpecFile) != c.record || slices.Contains(images, "image") != c.image {
			t.Errorf("%s: record kept %t, images %v, %v", name, run.Has(record.SpecFile), images, err)
		}
	}
}
