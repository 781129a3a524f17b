package report

import "sbx/internal/result"

// Row is one line of the status screen.
type Row struct {
	Label string
	result.Finding
}

// Rows shows the status screen.
func (p Printer) Rows(rows []Row) {
	for _, row := range rows {
		style := statusStyles[row.Status]
		if row.Status == result.Pass {
			style = plain
		}
		p.line(p.paint(bold, "%-12s", row.Label), p.paint(style, "%s", indented(row.Found, 12)))
	}
}
