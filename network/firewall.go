package network

import (
	"context"
	"fmt"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"golang.org/x/sys/unix"

	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/modules"
)

const tableName = "sbx"

// firewallTable is the second layer, in the form that liveTables prints.
type firewallTable struct {
	family uint8
	name   string
	text   string
}

var firewallTables = []firewallTable{
	// Whatever the host sends, receives or routes on the bridge passes one of these two hooks, ARP and IPv6 too.
	{unix.NFPROTO_BRIDGE, "bridge " + tableName, strings.ReplaceAll(`	chain input {
		type filter hook input priority -200; policy accept;
		meta ibrname "BRIDGE" drop
	}
	chain output {
		type filter hook output priority -200; policy accept;
		meta obrname "BRIDGE" drop
	}
`, "BRIDGE", paths.Bridge)},
	// With br_netfilter, traffic between two ports meets the forward hook as well, and has to pass.
	{unix.NFPROTO_INET, "inet " + tableName, strings.ReplaceAll(`	chain input {
		type filter hook input priority -200; policy accept;
		meta iifname "BRIDGE" drop
	}
	chain forward {
		type filter hook forward priority -200; policy accept;
		meta iifname "BRIDGE" meta oifname != "BRIDGE" drop
		meta oifname "BRIDGE" meta iifname != "BRIDGE" drop
	}
	chain output {
		type filter hook output priority -200; policy accept;
		meta oifname "BRIDGE" drop
	}
`, "BRIDGE", paths.Bridge)},
}

// read returns the table as the kernel has it, or "" if there is none.
func (t firewallTable) read(v *host.View) (string, error) {
	live, err := liveTables.Get(v, t.family)
	if err != nil {
		return "", fmt.Errorf("read the nftables table %s: %w", t.name, err)
	}
	return live, nil
}

func firewallResource() engine.Resource {
	return engine.Resource{ID: "network.firewall", Stage: engine.Network, Teardown: planRemoveFirewall, Plan: func(v *host.View) (*engine.Change, error) {
		change := &engine.Change{Action: result.Create, Apply: LoadFirewall}
		for _, table := range firewallTables {
			live, err := table.read(v)
			if err != nil {
				return nil, err
			}
			state := ""
			if live != "" {
				change.Action, state = result.Update, "altered"
			}
			if live != table.text {
				change.Differs("table "+table.name, state, "loaded")
				change.Diff += udiff.Unified(table.name, table.name, live, table.text)
			}
		}
		return change.OrNil(), nil
	}}
}

func planRemoveFirewall(v *host.View) (*engine.Change, error) {
	change := &engine.Change{Action: result.Delete}
	for _, table := range firewallTables {
		live, err := table.read(v)
		if err != nil {
			return nil, err
		}
		if live != "" {
			change.Differs("table "+table.name, "loaded", "")
			modules.Then(change, modules.Command("nft", "delete table "+table.name))
		}
	}
	return change.OrNil(), nil
}

// FirewallFlushed reports whether sbx's tables have lost rules or are gone, with nothing added to them.
func FirewallFlushed(v *host.View) (flushed bool, err error) {
	for _, table := range firewallTables {
		live, err := liveTables.Get(v, table.family)
		if err != nil {
			return false, err
		}
		for line := range strings.Lines(live) {
			if !strings.Contains("\n"+table.text, "\n"+line) {
				return false, nil
			}
		}
		flushed = flushed || live != table.text
	}
	return flushed, nil
}

// LoadFirewall replaces sbx's tables in one transaction, and touches no other.
func LoadFirewall(ctx context.Context) error {
	var script strings.Builder
	for _, table := range firewallTables {
		fmt.Fprintf(&script, "add table %s\ndelete table %[1]s\ntable %[1]s {\n%s}\n", table.name, table.text)
	}
	_, err := host.RunWithInput(ctx, script.String(), "nft", "--file", "-")
	return err
}

// LiveFirewall gives the lines of each of sbx's tables as the kernel has it.
func LiveFirewall(v *host.View) (map[string][]string, error) {
	tables := map[string][]string{}
	for _, table := range firewallTables {
		live, err := liveTables.Get(v, table.family)
		if err != nil {
			return nil, err
		}
		tables[table.name] = strings.Split(strings.TrimSpace(strings.ReplaceAll(live, "\t", "")), "\n")
	}
	return tables, nil
}
