package app

import (
	"context"
	"fmt"

	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
)

var hostReports = reportStore{paths.Reports, paths.ReportKey}

// fileReport signs a verification and stores it. The path is that of the JSON report; the page lies beside it.
func fileReport(verification result.Verification) (path string, err error) {
	if path, err = hostReports.file(verification); err != nil {
		return "", fmt.Errorf("file the report in %s: %w", paths.Reports, err)
	}
	return path, nil
}

// HostReport gives a stored report as it was signed. With no name, that is the host's last verification.
func HostReport(ctx context.Context, name string, format ReportFormat) (Rendering, error) {
	if err := requireRoot(); err != nil {
		return Rendering{}, fmt.Errorf("%w, or name a report FILE", err)
	}
	v := host.NewView(ctx)
	defer v.Close()
	return hostReports.show(name, format, func() error { return stillStands(v) })
}

func (s reportStore) show(name string, format ReportFormat, stands func() error) (Rendering, error) {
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

// HostReports lists the stored reports, oldest first.
func HostReports() ([]StoredReport, error) {
	if err := requireRoot(); err != nil {
		return nil, err
	}
	return hostReports.list()
}

// ReportKey gives the key for a reviewer to pin, which can be done before the first verification.
func ReportKey() (PublicKey, error) {
	if err := requireRoot(); err != nil {
		return PublicKey{}, err
	}
	return hostReports.publicKey()
}
