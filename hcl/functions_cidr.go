package hcl

import (
	"fmt"
	"math/big"
	"net/netip"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/gocty"
)

var (
	cidrHostFunc = cidrFunction(func(prefix netip.Prefix, numbers []int) (string, error) {
		bits := prefix.Addr().BitLen()
		host := big.NewInt(int64(numbers[0]))
		if host.Sign() < 0 { // counts back from the end
			host.Add(host, new(big.Int).Lsh(big.NewInt(1), uint(bits-prefix.Bits())))
		}
		subnet, err := nthSubnet(prefix, bits, host)
		return subnet.Addr().String(), err
	}, "hostnum")

	cidrSubnetFunc = cidrFunction(func(prefix netip.Prefix, numbers []int) (string, error) {
		newBits, spare := numbers[0], prefix.Addr().BitLen()-prefix.Bits()
		if newBits < 0 || newBits > spare {
			return "", fmt.Errorf("%s can be extended by 0 to %d bits, not %d", prefix, spare, newBits)
		}
		subnet, err := nthSubnet(prefix, prefix.Bits()+newBits, big.NewInt(int64(numbers[1])))
		return subnet.String(), err
	}, "newbits", "netnum")
)

// cidrFunction makes a function of a prefix and of the named whole numbers.
func cidrFunction(f func(netip.Prefix, []int) (string, error), names ...string) function.Function {
	params := textParams("prefix")
	for _, name := range names {
		params = append(params, function.Parameter{Name: name, Type: cty.Number})
	}
	return newFunction(cty.String, params, func(args []cty.Value) (cty.Value, error) {
		prefix, err := netip.ParsePrefix(args[0].AsString())
		if err != nil {
			return cty.NilVal, function.NewArgErrorf(0, `must be in CIDR form, such as "10.0.0.0/16"`)
		}
		numbers := make([]int, len(names))
		for i := range numbers {
			if err := gocty.FromCtyValue(args[i+1], &numbers[i]); err != nil {
				return cty.NilVal, function.NewArgError(i+1, err)
			}
		}
		text, err := f(prefix.Masked(), numbers)
		return cty.StringVal(text), err
	})
}

func nthSubnet(prefix netip.Prefix, bits int, n *big.Int) (netip.Prefix, error) {
	if n.Sign() < 0 || n.BitLen() > bits-prefix.Bits() {
		return netip.Prefix{}, fmt.Errorf("%s holds too few /%d for that number: use a wider prefix", prefix, bits)
	}
	octets := prefix.Addr().AsSlice()
	offset := new(big.Int).Lsh(n, uint(prefix.Addr().BitLen()-bits))
	addr, _ := netip.AddrFromSlice(offset.Or(offset, new(big.Int).SetBytes(octets)).FillBytes(octets))
	return netip.PrefixFrom(addr, bits), nil
}
