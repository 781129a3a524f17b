package config

import "strconv"

// Size is a number of bytes.
type Size int64

// Binary units.
const (
	KiB Size = 1 << (10 * (iota + 1))
	MiB
	GiB
	TiB
)

// Exact is String without rounding, for sizes that are compared.
func (s Size) Exact() string {
	switch {
	case s%GiB == 0:
		return s.String()
	case s%MiB == 0:
		return strconv.FormatInt(int64(s/MiB), 10) + "MiB"
	}
	return strconv.FormatInt(int64(s), 10) + " bytes"
}

// String gives the size in the largest unit that divides it, or else rounded to a tenth.
func (s Size) String() string {
	switch {
	case s >= TiB && s%TiB == 0:
		return strconv.FormatInt(int64(s/TiB), 10) + "TiB"
	case s >= GiB && s%GiB == 0:
		return strconv.FormatInt(int64(s/GiB), 10) + "GiB"
	case s%MiB == 0 && s < 16*GiB:
		return strconv.FormatInt(int64(s/MiB), 10) + "MiB"
	case s >= GiB:
		return strconv.FormatFloat(float64(s)/float64(GiB), 'f', 1, 64) + "GiB"
	default:
		return strconv.FormatFloat(float64(s)/float64(MiB), 'f', 1, 64) + "MiB"
	}
}
