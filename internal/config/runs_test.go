package config

import (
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
