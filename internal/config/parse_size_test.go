package config

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestParseSize(t *testing.T) {
	for want, spellings := range map[Size][]string{
		4 * GiB:    {"4g", "4G", "4GB", "4Gi", "4GiB", "4096MiB", " 4 gib ", "4\u00a0GiB", "4194304k", "4294967296B", "4.0GiB"},
		1536 * MiB: {"1.5GiB"},
		102:        {"0.1KiB"},
		maxSize:    {"1024TiB"},
	} {
		for _, text := range spellings {
			if got, err := ParseSize(text); got != want || err != nil {
				t.Errorf("ParseSize(%q) = %d, %v; want %d", text, got, err, want)
			}
		}
	}
	for want, spellings := range map[string][]string{
		"no unit":      {"4", "4096", "1.5"},
		"not a size":   {"", "GiB", "-4g", "1,5GiB", "4 gigs", "4e3m", "4ib", "4g4", "0x10m"},
		"out of range": {"0GiB", "0.1b", "1025TiB", "99999999999999999999t"},
	} {
		for _, text := range spellings {
			if _, err := ParseSize(text); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("ParseSize(%q): %v; want %q", text, err, want)
			}
		}
	}
}

func TestParseSizeUnitsAgree(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.Int64Range(1, 1<<20).Draw(t, "gibibytes")
		want := Size(n) * GiB
		for _, text := range []string{fmt.Sprint(n, "g"), fmt.Sprint(n*1024, " MiB"), want.String()} {
			if got, err := ParseSize(text); got != want {
				t.Fatalf("ParseSize(%q) = %d, %v; want %d", text, got, err, want)
			}
		}
	})
}

func FuzzParseSize(f *testing.F) {
	for _, seed := range []string{"4g", "1.5 GiB", "4096", "1024TiB"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		size, err := ParseSize(text)
		if err != nil {
			return
		}
		if again, err := ParseSize(fmt.Sprintf("%dB", size)); again != size || size <= 0 {
			t.Fatalf("%q is %d, which reads back as %d, %v", text, size, again, err)
		}
	})
}

func TestExactSize(t *testing.T) {
	if got := (17*GiB + 128*MiB).Exact(); got != "17536MiB" {
		t.Errorf("got %s", got)
	}
}
