package report

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"sbx/internal/result"
)

// foreignResources are the resources that belong to other software, even when a plan creates them. A package may install its
// config file before the change is applied.
var foreignResources = []string{"packages", "docker.config", "containerd.config"}

// onlyAdds reports whether a change makes something of sbx's own, and takes nothing from anyone.
func onlyAdds(change result.Change) bool {
	removes := slices.ContainsFunc(change.Fields, func(field result.Field) bool { return field.New == "" })
	return change.Action == result.Create && !removes && len(change.Costs) == 0 && !slices.Contains(foreignResources, change.ID)
}

// briefPlan writes a plan in short form. It only counts what sbx adds of its own, and packs the fields of every other
// change onto few lines. The costs come last, next to the question that asks for approval.
func (p Printer) briefPlan(changes []result.Change) {
	var added []string
	for _, change := range changes {
		if onlyAdds(change) {
			added = append(added, change.ID)
		} else if change.Action != result.Restart { // a restart is nothing but its costs
			p.packItems(change.Action, change.ID, briefFields(change.Fields))
		}
	}
	if len(added) > 0 {
		p.packItems(result.Create, fmt.Sprintf("%d of sbx's own", len(added)), countByDomain(added))
	}
	for _, change := range changes {
		for _, cost := range change.Costs {
			p.line("  ", p.paint(red, "! %s: %s", cost.Kind, cost.Detail), p.paint(faint, " (%s)", change.ID))
		}
	}
	p.line(p.paint(faint, "--verbose shows every field, and each edit of sbx's own files."))
}

// packItems writes a title and items, with as many items on a line as fit. It never breaks an item.
func (p Printer) packItems(action result.Action, title string, items []string) {
	mark := actionMarks[action]
	line := "  " + p.paint(mark.style, "%s ", mark.sign) + p.paint(bold, "%s:", title)
	used := utf8.RuneCountInString("  + " + title + ":")
	for i, item := range items {
		if i < len(items)-1 {
			item += ","
		}
		width := 1 + utf8.RuneCountInString(item)
		if used+width > screenColumns {
			p.line(line)
			line, used = "     ", len("     ")
		}
		line += " " + p.paint(plain, "%s", OneLine(item))
		used += width
	}
	p.line(line)
}

// briefFields words each field in short. It leaves out a key's table if the key before it has the same one, and a value
// of several words if the next field repeats it.
func briefFields(fields []result.Field) (items []string) {
	lastTable := ""
	for i, field := range fields {
		name, table := field.Name, ""
		if dot := strings.LastIndex(name, "."); dot > 0 && !strings.ContainsAny(name, "/ ") {
			table = name[:dot]
		}
		if table == lastTable {
			name = strings.TrimPrefix(name, table)
		}
		lastTable = table
		isRepeated := i+1 < len(fields) && fields[i+1].Old == field.Old && fields[i+1].New == field.New
		switch {
		case isRepeated && strings.Contains(field.New, " "):
			items = append(items, name)
		case field.Old == "":
			items = append(items, name+" = "+field.New)
		case field.New == "":
			items = append(items, "remove "+name+" ("+field.Old+")")
		default:
			items = append(items, name+" = "+field.Old+" -> "+field.New)
		}
	}
	return items
}

// countByDomain counts ids by their first word.
func countByDomain(ids []string) (items []string) {
	var domains []string
	counts := map[string]int{}
	for _, id := range ids {
		domain, _, _ := strings.Cut(id, ".")
		if counts[domain] == 0 {
			domains = append(domains, domain)
		}
		counts[domain]++
	}
	for _, domain := range domains {
		items = append(items, fmt.Sprintf("%s (%d)", domain, counts[domain]))
	}
	return items
}
