package workflowtest

import (
	"testing"

	"sbx/app/converge"
	"sbx/app/language"
	"sbx/app/verification"
	"sbx/internal/result"
	"sbx/internal/testkit"
)

// Verified gives a host that has had a config applied, and has passed.
func Verified(t *testing.T, blocks string) *Host {
	t.Helper()
	h := New(t)
	h.Configure("4.3.1", blocks)
	_, err := h.Apply(converge.ApplyOptions{})
	testkit.Must(t, err)
	testkit.Must(t, h.Admits())
	return h
}

// Apply applies the host's config. Unless the options have a question to ask, it is approved.
func (h *Host) Apply(options converge.ApplyOptions) (converge.Applied, error) {
	options.Show = func(converge.Planned) {}
	options.AutoApprove = options.Confirm == nil
	return converge.Apply(h.t.Context(), h.Host, language.Source{}, options, h)
}

// Verify verifies the host, with no model.
func (h *Host) Verify() (result.Report, error) {
	return verification.Verify(h.t.Context(), h.Host, language.Source{}, nil, h)
}
