package network

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
)

func attribute(kind int, parts ...[]byte) []byte {
	return nl.NewRtAttr(kind, slices.Concat(parts...)).Serialize()
}

func number(kind int, value int32) []byte {
	return attribute(kind, binary.BigEndian.AppendUint32(nil, uint32(value)))
}

func word(kind int, value string) []byte { return attribute(kind, nl.ZeroTerminated(value)) }

func expression(name string, data ...[]byte) []byte {
	return attribute(unix.NFTA_LIST_ELEM, word(unix.NFTA_EXPR_NAME, name), attribute(unix.NFTA_EXPR_DATA|unix.NLA_F_NESTED, data...))
}

func meta(key, register int32) []byte {
	return expression("meta", number(unix.NFTA_META_KEY, key), number(unix.NFTA_META_DREG, register))
}

func compare(operator, register int32, value string) []byte {
	return expression("cmp", number(unix.NFTA_CMP_SREG, register), number(unix.NFTA_CMP_OP, operator),
		attribute(unix.NFTA_CMP_DATA, attribute(unix.NFTA_DATA_VALUE, []byte(value))))
}

func verdict(code int32) []byte {
	return expression("immediate", attribute(unix.NFTA_IMMEDIATE_DATA, attribute(unix.NFTA_DATA_VERDICT, number(unix.NFTA_VERDICT_CODE, code))))
}

var paddedBridge = "sbx0" + strings.Repeat("\x00", 12)

// bridgeTable prints sbx's bridge table, with the given flags and its input rule replaced.
func bridgeTable(flags int32, input ...[]byte) string {
	chain := func(name string, hook int32) attributes {
		return parseAttributes(slices.Concat(word(unix.NFTA_CHAIN_NAME, name), word(unix.NFTA_CHAIN_TYPE, "filter"), number(unix.NFTA_CHAIN_POLICY, 1),
			attribute(unix.NFTA_CHAIN_HOOK, number(unix.NFTA_HOOK_HOOKNUM, hook), number(unix.NFTA_HOOK_PRIORITY, -200))))
	}
	rule := func(chain string, expressions ...[]byte) attributes {
		return parseAttributes(slices.Concat(word(unix.NFTA_RULE_CHAIN, chain), attribute(unix.NFTA_RULE_EXPRESSIONS, expressions...)))
	}
	return printTable(parseAttributes(number(unix.NFTA_TABLE_FLAGS, flags)), []attributes{chain("input", 1), chain("output", 3)},
		[]attributes{rule("input", input...), rule("output", meta(18, 1), compare(unix.NFT_CMP_EQ, 1, paddedBridge), verdict(0))})
}

func TestOnlyOurOwnTablePrintsAsOurs(t *testing.T) {
	load, match, drop := meta(17, 1), compare(unix.NFT_CMP_EQ, 1, paddedBridge), verdict(0)
	if got := bridgeTable(0, load, match, drop); got != firewallTables[0].text {
		t.Fatalf("our table prints as\n%s", got)
	}
	for name, got := range map[string]string{
		"dormant":            bridgeTable(unix.NFT_TABLE_F_DORMANT, load, match, drop),
		"accepts":            bridgeTable(0, load, match, verdict(1)),
		"no verdict":         bridgeTable(0, load, match, expression("immediate")),
		"rate limited":       bridgeTable(0, load, match, expression("limit"), drop),
		"negated":            bridgeTable(0, load, compare(unix.NFT_CMP_NEQ, 1, paddedBridge), drop),
		"ordered":            bridgeTable(0, load, compare(unix.NFT_CMP_GT, 1, paddedBridge), drop),
		"prefix":             bridgeTable(0, load, compare(unix.NFT_CMP_EQ, 1, "sbx0"), drop),
		"bytes after a zero": bridgeTable(0, load, compare(unix.NFT_CMP_EQ, 1, paddedBridge[:15]+"x"), drop),
		"loads elsewhere":    bridgeTable(0, meta(17, 2), match, drop),
		"compares elsewhere": bridgeTable(0, load, compare(unix.NFT_CMP_EQ, 2, paddedBridge), drop),
		"another key":        bridgeTable(0, meta(unix.NFT_META_IIFNAME, 1), match, drop),
		"no chains":          printTable(parseAttributes(number(unix.NFTA_TABLE_FLAGS, 0)), nil, nil),
	} {
		if got == firewallTables[0].text || got == "" {
			t.Errorf("%s prints as ours, or as absent", name)
		}
	}
}

func FuzzAnAddedExpressionNeverPassesForOurs(f *testing.F) {
	f.Add("counter", []byte{})
	f.Add("meta", slices.Concat(number(unix.NFTA_META_KEY, 17), number(unix.NFTA_META_DREG, 1)))
	f.Add("cmp", attribute(unix.NFTA_CMP_DATA, attribute(unix.NFTA_DATA_VALUE, []byte(paddedBridge))))
	f.Fuzz(func(t *testing.T, name string, data []byte) {
		if len(name)+len(data) > 1<<15 {
			t.Skip("an attribute's length has 16 bits")
		}
		if bridgeTable(0, meta(17, 1), compare(unix.NFT_CMP_EQ, 1, paddedBridge), expression(name, data), verdict(0)) == firewallTables[0].text {
			t.Error("it prints as ours")
		}
	})
}
