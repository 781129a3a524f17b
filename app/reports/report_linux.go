package reports

import (
	"context"
	"fmt"

	"sbx/app/workflow"
	"sbx/internal/paths"
	"sbx/internal/result"
)

func reportsUnder(root paths.Root) store {
	return store{root.Join(paths.Reports), root.Join(paths.ReportKey)}
}

// File signs a verification and stores it. The path is that of the JSON report; the page lies beside it.
func File(root paths.Root, verification result.Verification) (path string, err error) {
	if path, err = reportsUnder(root).file(verification); err != nil {
		return "", fmt.Errorf("file the report in %s: %w", paths.Reports, err)
	}
	return path, nil
}

// Show gives a stored report as it was signed. With no name, that is the host's last verification.
func Show(ctx context.Context, h workflow.Host, name string, format Format) (Rendering, error) {
	if err := h.RequireRoot(); err != nil {
		return Rendering{}, fmt.Errorf("%w, or name a report FILE", err)
	}
	v := h.Observe(ctx)
	defer v.Close()
	return reportsUnder(h.Root).show(name, format, func() error { return h.CheckAdmission(v) })
}

func (s store) show(name string, format Format, stands func() error) (Rendering, error) {
	latest, err := s.latest()
	if name == "" {
		if err != nil {
			return Rendering{}, err
		}
		name = latest
	}
	rendering, err := s.render(name, format)
	if err != nil {
		return Rendering{}, err
	}
	if name != latest {
		rendering.Warnings = []string{name + " is not this host's last verification"}
	} else if err := stands(); err != nil && rendering.Review.Verdict == result.Pass {
		return s.lapsed(name, format, err)
	}
	return rendering, nil
}

// List lists the stored reports, oldest first.
func List(h workflow.Host) ([]Stored, error) {
	if err := h.RequireRoot(); err != nil {
		return nil, err
	}
	return reportsUnder(h.Root).list()
}

// Key gives the key for a reviewer to pin, which can be done before the first verification.
func Key(h workflow.Host) (PublicKey, error) {
	if err := h.RequireRoot(); err != nil {
		return PublicKey{}, err
	}
	return reportsUnder(h.Root).publicKey()
}
