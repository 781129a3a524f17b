package view

import (
	"bytes"
	"cmp"
	"os"

	"sbx/app/reports"
	"sbx/report"
)

// Review gives a report as text. A file has no screen to fit, so it gets all of the report and no colour.
func Review(review report.Review, toFile, verbose bool) []byte {
	var text bytes.Buffer
	colour := !toFile && report.NewPrinter(os.Stdout).Colour
	report.Printer{Out: &text, Colour: colour, Verbose: verbose || toFile}.Review(review)
	return text.Bytes()
}

// Written is a report that went into a file.
func Written(path string) Answer {
	return answer(map[string]string{"path": path}, func(p Page) { p.Stderr.Say("Wrote %s.", path) })
}

// Reports lists those that a host keeps.
func Reports(stored []reports.Stored) Answer {
	return answer(map[string][]reports.Stored{"reports": stored}, func(p Page) {
		var rows [][]string
		for _, each := range stored {
			note := each.Problem
			if each.Rehearsal {
				note = "a rehearsal"
			} else if each.Latest {
				note = cmp.Or(note, "the last verification")
			}
			rows = append(rows, []string{each.Name, each.Headline, each.Path, note})
		}
		p.Table([]string{"NAME", "VERDICT", "FILE", "NOTE"}, rows)
	})
}

// Key is the public key that a reviewer pins.
func Key(key reports.PublicKey) Answer {
	return answer(key, func(p Page) {
		p.Say("%s", key.PublicKey)
		p.Stderr.Say("Its fingerprint is %s. Give it to the reviewer by another route than the reports.", key.Fingerprint)
	})
}

// Checked is a report that was judged by a reviewer's policy.
func Checked(checked report.Checked) Answer {
	return answer(checked, func(p Page) { p.Checked(checked) })
}

// Compared is what changed between two reports.
func Compared(comparison report.Comparison) Answer {
	return answer(comparison, func(p Page) { p.Comparison(comparison) })
}
