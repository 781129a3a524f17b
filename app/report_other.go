//go:build !linux

package app

import (
	"context"
	"errors"
)

var errNoReports = errors.New("reports and their key are kept on the Linux host: run this there, or name a report FILE that came from it")

// HostReport fails, since this is no host.
func HostReport(context.Context, string, ReportFormat) (Rendering, error) {
	return Rendering{}, errNoReports
}

// HostReports fails, since this is no host.
func HostReports() ([]StoredReport, error) { return nil, errNoReports }

// ReportKey fails, since this is no host.
func ReportKey() (PublicKey, error) { return PublicKey{}, errNoReports }
