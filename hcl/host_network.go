package hcl

import (
	"fmt"
	"net/netip"
)

const (
	widestSubnet    = 16
	narrowestSubnet = 27
)

func parseSubnet(text string) (netip.Prefix, error) {
	subnet, err := netip.ParsePrefix(text)
	switch {
	case err != nil || !subnet.Addr().Is4():
		err = fmt.Errorf(`%q is not an IPv4 subnet: write one such as "172.30.0.0/24"`, text)
	case subnet.Bits() < widestSubnet || subnet.Bits() > narrowestSubnet:
		err = fmt.Errorf("%s is a /%d: use a prefix from /%d to /%d", subnet, subnet.Bits(), widestSubnet, narrowestSubnet)
	case !subnet.Addr().IsPrivate():
		err = fmt.Errorf("%s is not private: use part of 10.0.0.0/8, 172.16.0.0/12 or 192.168.0.0/16", subnet)
	case subnet != subnet.Masked():
		err = fmt.Errorf("%s is an address within a subnet: write %q", subnet, subnet.Masked())
	}
	return subnet, err
}
