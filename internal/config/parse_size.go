package config

import (
	"fmt"
	"math/big"
	"regexp"
	"strings"
	"sync"
)

// maxSize keeps sums and products of sizes far from overflow.
const maxSize = 1024 * TiB

var (
	// sizePattern is compiled on first use, because its counts make that slow and most commands read no size.
	sizePattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(\d{1,32}(?:\.\d{1,256})?)[\s\p{Zs}]*(b|[kmgt]i?b?)?$`)
	})
	sizeUnits = map[byte]Size{'b': 1, 'k': KiB, 'm': MiB, 'g': GiB, 't': TiB}
)

// ParseSize reads a positive number with a unit, rounded down to a byte. Units
// ignore case and are all binary, as in Docker: 4g, 4GB, 4Gi and 4GiB are one size.
func ParseSize(text string) (Size, error) {
	match := sizePattern().FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if match == nil {
		return 0, fmt.Errorf(`%q is not a size: write a positive number and a unit, such as "512MiB" or "1.5GiB"`, text)
	}
	number, unit := match[1], match[2]
	if unit == "" {
		return 0, fmt.Errorf(`%s has no unit: add one, as in "%[1]sMiB" or "%[1]sGiB"`, number)
	}
	exact, _ := new(big.Rat).SetString(number) // the pattern admits only decimals
	exact.Mul(exact, big.NewRat(int64(sizeUnits[unit[0]]), 1))
	bytes := new(big.Int).Quo(exact.Num(), exact.Denom())
	if bytes.Sign() == 0 || bytes.Cmp(big.NewInt(int64(maxSize))) > 0 {
		return 0, fmt.Errorf("%q is out of range: write a size above zero and at most %s", text, maxSize)
	}
	return Size(bytes.Int64()), nil
}
