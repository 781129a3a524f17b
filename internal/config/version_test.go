package config

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestCompareVersions(t *testing.T) {
	for _, c := range []struct {
		a, b string
		want int
	}{
		{"26.1.5+dfsg1", "26.1.5", 0},
		{"1.7.24~ds1", "1.7.3", 1},
		{"v2.1.9", "2.1.10", -1},
		{"29.5.0-rc.1", "29.5", 0},
		{"5:26.1.5-1~debian.13", "27", -1},
		{"24.09", "24.9.0", 0},
		{"", "0.0.1", -1},
		{"dev", "1", -1},
		{"99999999999999999999998", "99999999999999999999999", -1},
	} {
		if got, back := CompareVersions(c.a, c.b), CompareVersions(c.b, c.a); got != c.want || back != -c.want {
			t.Errorf("%q against %q: %d and back %d; want %d", c.a, c.b, got, back, c.want)
		}
	}
}

func TestCompareVersionsOrdersByNumber(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		draw := func() ([]int, string) {
			n := rapid.SliceOfN(rapid.IntRange(0, 12), 3, 3).Draw(t, "numbers")
			form := rapid.SampledFrom([]string{"%d.%d.%d", "v%d.%d.%d", "5:%d.%d.%d-1", "%d.%d.%d~ds1"}).Draw(t, "form")
			return n, fmt.Sprintf(form, n[0], n[1], n[2])
		}
		x, a := draw()
		y, b := draw()
		if got, want := CompareVersions(a, b), slices.Compare(x, y); got != want {
			t.Fatalf("%q against %q: %d; want %d", a, b, got, want)
		}
	})
}

func FuzzCompareVersions(f *testing.F) {
	f.Add("1:26.1.5+dfsg1", "v26.1")
	f.Fuzz(func(t *testing.T, a, b string) {
		if CompareVersions(a, b) != -CompareVersions(b, a) || CompareVersions(a, a) != 0 {
			t.Fatalf("%q and %q are not ordered", a, b)
		}
	})
}
