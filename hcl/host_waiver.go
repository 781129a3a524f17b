package hcl

import (
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/hcl/v2"

	"sbx/internal/config"
)

func decodeWaiver(e *evaluator, source *hcl.Block, opts Options) config.Waiver {
	b := e.openFlatBlock(source, "reason", "expires")
	b.require("reason", "expires")
	waiver := config.Waiver{Control: source.Labels[0], Reason: b.text("reason"), Expires: parsed(b, "expires", parseDate)}
	if waiver.Reason == "" {
		b.refuse("reason", "a reviewer reads this: say why the failure is acceptable")
	}
	if opts.Controls != nil && !slices.Contains(opts.Controls, waiver.Control) {
		e.diags.fail(&source.LabelRanges[0], "Unknown control", "No control has the id %q. %s",
			waiver.Control, suggest(waiver.Control, opts.Controls, "Copy the id from `sbx audit` or `sbx verify`."))
	}
	if waiver.TooLongAt(opts.Now) {
		b.refuse("expires", "a waiver lasts a year at most, and 30 days for a probe of the boundary: write %q or earlier", waiver.LatestExpiry(opts.Now))
	} else if waiver.Expires != "" && !waiver.HoldsAt(opts.Now) {
		e.diags.warn(b.rangeOf("expires"), "Waiver has expired",
			fmt.Sprintf("It ended on %s, so %s counts again. Remove the waiver, or set a later date.", waiver.Expires, waiver.Control))
	}
	return waiver
}

func parseDate(text string) (string, error) {
	if _, err := time.Parse(time.DateOnly, text); err != nil {
		return "", fmt.Errorf(`%q is not a date in the form YYYY-MM-DD: write one such as "2027-06-30"`, text)
	}
	return text, nil
}
