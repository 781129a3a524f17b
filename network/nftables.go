package network

import (
	"errors"
	"fmt"
	"strings"

	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"sbx/internal/host"
)

// liveTables prints the body of sbx's table of one family as the kernel has it, or "" if there is none.
// It knows only the expressions that sbx writes. It prints any other by its name, so that an altered table never looks like sbx's own.
var liveTables = host.NewKeyed(func(_ *host.View, family uint8) (string, error) {
	tables, err := dumpTable(family, unix.NFT_MSG_GETTABLE)
	if err != nil || len(tables) == 0 {
		return "", err
	}
	chains, err := dumpTable(family, unix.NFT_MSG_GETCHAIN)
	if err != nil {
		return "", err
	}
	rules, err := dumpTable(family, unix.NFT_MSG_GETRULE)
	if err != nil {
		return "", err
	}
	return printTable(tables[0], chains, rules), nil
})

// tableAttribute holds the table's name, in the message of a table, a chain and a rule alike.
const tableAttribute = 1

func dumpTable(family uint8, kind int) ([]attributes, error) {
	messages, err := retryDump(func() ([][]byte, error) {
		request := nl.NewNetlinkRequest(unix.NFNL_SUBSYS_NFTABLES<<8|kind, unix.NLM_F_DUMP)
		request.AddData(&nl.Nfgenmsg{NfgenFamily: family, Version: unix.NFNETLINK_V0})
		request.AddData(nl.NewRtAttr(tableAttribute, nl.ZeroTerminated(tableName)))
		return request.Execute(unix.NETLINK_NETFILTER, 0)
	})
	if errors.Is(err, unix.EPROTONOSUPPORT) {
		return nil, nil // a kernel without netfilter has no table; host.modules reports it
	}
	var ours []attributes
	for _, message := range messages {
		if a := parseAttributes(message[nl.SizeofNfgenmsg:]); a.text(tableAttribute) == tableName {
			ours = append(ours, a)
		}
	}
	return ours, err
}

func printTable(table attributes, chains, rules []attributes) string {
	hooks := map[int32]string{0: "prerouting", 1: "input", 2: "forward", 3: "output", 4: "postrouting"}
	policies := map[int32]string{0: "drop", 1: "accept"}
	var text strings.Builder
	if flags := table.number(unix.NFTA_TABLE_FLAGS); flags != 0 || len(chains) == 0 {
		fmt.Fprintf(&text, "\tflags %#x\n", flags) // such as the flag that makes a table dormant
	}
	for _, chain := range chains {
		name, hook := chain.text(unix.NFTA_CHAIN_NAME), chain.nested(unix.NFTA_CHAIN_HOOK)
		fmt.Fprintf(&text, "\tchain %s {\n", name)
		if len(hook) > 0 {
			fmt.Fprintf(&text, "\t\ttype %s hook %s priority %d; policy %s;\n", chain.text(unix.NFTA_CHAIN_TYPE),
				hooks[hook.number(unix.NFTA_HOOK_HOOKNUM)], hook.number(unix.NFTA_HOOK_PRIORITY), policies[chain.number(unix.NFTA_CHAIN_POLICY)])
		}
		for _, rule := range rules {
			if rule.text(unix.NFTA_RULE_CHAIN) != name {
				continue
			}
			var words []string
			for _, expression := range rule.nested(unix.NFTA_RULE_EXPRESSIONS) {
				words = append(words, printExpression(parseAttributes(expression.Value)))
			}
			fmt.Fprintf(&text, "\t\t%s\n", strings.Join(words, " "))
		}
		text.WriteString("\t}\n")
	}
	return text.String()
}

func printExpression(expression attributes) string {
	const bridgeIn, bridgeOut = 17, 18 // NFT_META_BRI_IIFNAME and NFT_META_BRI_OIFNAME
	keys := map[int32]string{unix.NFT_META_IIFNAME: "iifname", unix.NFT_META_OIFNAME: "oifname", bridgeIn: "ibrname", bridgeOut: "obrname"}
	operators := map[int32]string{unix.NFT_CMP_EQ: "", unix.NFT_CMP_NEQ: "!= "}

	name, data := expression.text(unix.NFTA_EXPR_NAME), expression.nested(unix.NFTA_EXPR_DATA)
	switch name {
	case "meta":
		if key, known := keys[data.number(unix.NFTA_META_KEY)]; known && data.number(unix.NFTA_META_DREG) == unix.NFT_REG_1 {
			return "meta " + key
		}
	case "cmp":
		value := data.nested(unix.NFTA_CMP_DATA).bytes(unix.NFTA_DATA_VALUE)
		operator, known := operators[data.number(unix.NFTA_CMP_OP)]
		if known && len(value) == unix.IFNAMSIZ && data.number(unix.NFTA_CMP_SREG) == unix.NFT_REG_1 {
			return fmt.Sprintf("%s%q", operator, strings.TrimRight(string(value), "\x00"))
		}
	case "immediate":
		if verdict := data.nested(unix.NFTA_IMMEDIATE_DATA).nested(unix.NFTA_DATA_VERDICT); verdict.number(unix.NFTA_VERDICT_CODE) == 0 {
			return "drop"
		}
		name = "other verdict"
	}
	return "<" + name + ">"
}
