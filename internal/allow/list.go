package allow

import (
	"net/netip"
	"slices"
)

// List is an allowlist. A lookup costs one map access for each label of the
// name or each prefix length in use, however long the list is. The zero List allows nothing.
type List struct {
	entries map[Entry]bool
	lengths []int
}

// ParseList parses every entry, and fails on the first that is bad.
func ParseList(entries []string) (List, error) {
	list := List{entries: make(map[Entry]bool, len(entries))}
	for _, text := range entries {
		entry, err := Parse(text)
		if err != nil {
			return List{}, err
		}
		list.entries[entry] = true
		if bits := entry.prefix.Bits(); bits >= 0 && !slices.Contains(list.lengths, bits) {
			list.lengths = append(list.lengths, bits)
		}
	}
	return list, nil
}

// Allows reports whether the list names the target. A name matches only names, and an address only addresses.
func (l List) Allows(t Target) bool {
	return l.Covers(Entry{name: t.Name, prefix: netip.PrefixFrom(t.Addr, t.Addr.BitLen()), port: t.Port})
}

// Covers reports whether one entry of the list allows all that e does.
func (l List) Covers(e Entry) bool {
	if e.name == "" {
		return slices.ContainsFunc(l.lengths, func(bits int) bool {
			wider, err := e.prefix.Addr().Prefix(bits)
			return err == nil && bits <= e.prefix.Bits() && l.entries[Entry{prefix: wider, port: e.port}]
		})
	}
	if l.entries[Entry{name: e.name, wildcard: e.wildcard, port: e.port}] {
		return true
	}
	for domain := parent(e.name); domain != ""; domain = parent(domain) {
		if l.entries[Entry{name: domain, wildcard: true, port: e.port}] {
			return true
		}
	}
	return false
}
