package hcl

import (
	"testing"

	"sbx/internal/config"
)

func TestTheCapOnOutCanBeSet(t *testing.T) {
	for text, want := range map[string]config.Size{`runs {}`: config.GiB, `runs { max_out = "4g" }`: 4 * config.GiB} {
		if got, diags := loadText(t, text); got.Runs.OutLimit() != want {
			t.Errorf("%s: got %+v\n%s", text, got.Runs, rendered(t, diags))
		}
	}
	wantErrors(t, map[string]string{`runs { max_out = "1KiB" }`: "1MiB"})
}
