package config

import (
	"fmt"
	"regexp"
	"strings"
	"time"
)

const (
	day     = 24 * time.Hour
	maxDays = 36500 // keeps sums of durations far from overflow
)

var leadingDays = regexp.MustCompile(`^([\d.]+)d(\d.*)?$`)

// ParseDuration reads a positive duration in Go's forms ("90s", "1h30m"), which may start with days ("30d", "1d12h").
func ParseDuration(text string) (time.Duration, error) {
	hoursForDays, rest := "0", strings.TrimSpace(text)
	if match := leadingDays.FindStringSubmatch(rest); match != nil {
		hoursForDays, rest = match[1]+"h", "0s"+match[2]
	}
	days, daysErr := time.ParseDuration(hoursForDays)
	remainder, err := time.ParseDuration(rest)
	if daysErr != nil || err != nil {
		return 0, fmt.Errorf(`%q is not a duration: write a number and a unit (s, m, h or d), such as "90s", "1h30m" or "30d"`, text)
	}
	total := 24*days + remainder
	if days > maxDays*time.Hour || total <= 0 || total > maxDays*day {
		return 0, fmt.Errorf("%q is out of range: write a duration above zero and at most %dd", text, maxDays)
	}
	return total, nil
}

// Duration prints as a person would type it, in a form that ParseDuration reads. It is stored as nanoseconds.
type Duration time.Duration

var durationUnits = []struct {
	size time.Duration
	name string
}{{day, "d"}, {time.Hour, "h"}, {time.Minute, "m"}, {time.Second, "s"}}

// String uses one unit where that takes two digits at most ("36h", "90s"), and otherwise each that is needed ("2h30m").
func (d Duration) String() string {
	left := time.Duration(d)
	if left < time.Second {
		return left.String()
	}
	for _, unit := range durationUnits {
		if left%unit.size == 0 && left/unit.size < 100 {
			return fmt.Sprintf("%d%s", left/unit.size, unit.name)
		}
	}
	text := ""
	for _, unit := range durationUnits {
		if left >= unit.size {
			text += fmt.Sprintf("%d%s", left/unit.size, unit.name)
			left %= unit.size
		}
	}
	if left > 0 {
		text += left.String()
	}
	return text
}
