package report

import (
	"strings"
	"text/tabwriter"
)

// Table lines up rows under a header. No cell can break its row, or reach into another.
func (p Printer) Table(header []string, rows [][]string) {
	var aligned strings.Builder
	table := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range append([][]string{header}, rows...) {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = OneLine(cell)
		}
		_, _ = table.Write([]byte(strings.Join(cells, "\t") + "\n")) // a write to a strings.Builder cannot fail
	}
	_ = table.Flush()
	heading, body, _ := strings.Cut(aligned.String(), "\n")
	p.line(p.paint(bold, "%s", heading))
	if body != "" {
		p.line(strings.TrimSuffix(body, "\n"))
	}
}
