package config

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90s": 90 * time.Second, "1h30m": 90 * time.Minute, "30d": 30 * day, "1.5d": 36 * time.Hour, "0d5m": 5 * time.Minute,
		"": 0, "0": 0, "0s": 0, "-1h": 0, "-1d": 0, "1d-1h": 0, "5": 0, "1d0": 0, "1h1d": 0, "1..d": 0, "1w": 0, "36501d": 0, "213504d": 0, "900000h": 0,
	} {
		if got, err := ParseDuration(text); got != want || (err == nil) != (want != 0) {
			t.Errorf("%q: got %s, %v", text, got, err)
		}
	}
}

func TestDaysAddToAnyDuration(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		days, rest := rapid.Int64Range(0, 9999).Draw(t, "days"), time.Duration(rapid.Int64Range(1, 1e17).Draw(t, "rest"))
		if got, err := ParseDuration(fmt.Sprint(days, "d", rest)); got != time.Duration(days)*day+rest {
			t.Fatalf("got %s, %v", got, err)
		}
	})
}

func TestADurationReadsAsItWasTyped(t *testing.T) {
	for _, typed := range []string{"30d", "365d", "36h", "2h30m", "90m", "90s", "5d1h", "500ms"} {
		if parsed, err := ParseDuration(typed); err != nil || Duration(parsed).String() != typed {
			t.Errorf("%s: got %s, %v", typed, Duration(parsed), err)
		}
	}
}

func TestAnyDurationReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		unit := rapid.SampledFrom([]time.Duration{1, time.Second, time.Minute, time.Hour}).Draw(t, "unit")
		want := unit * time.Duration(rapid.Int64Range(1, int64(maxDays*day/unit)).Draw(t, "count"))
		if got, err := ParseDuration(Duration(want).String()); got != want {
			t.Fatalf("%s: got %v, %v", Duration(want), got, err)
		}
	})
}

func TestKeepIsStoredAsNanoseconds(t *testing.T) {
	var runs Runs
	if err := json.Unmarshal([]byte(`{"keep": 2592000000000000}`), &runs); err != nil || runs.Keep.String() != "30d" {
		t.Errorf("got %s, %v", runs.Keep, err)
	}
}

func FuzzParseDuration(f *testing.F) {
	f.Add("1.5d2h")
	f.Fuzz(func(t *testing.T, text string) {
		if got, err := ParseDuration(text); err == nil {
			if again, err := ParseDuration(got.String()); got <= 0 || again != got {
				t.Fatalf("%q is %s, and then %s, %v", text, got, again, err)
			}
		}
	})
}
