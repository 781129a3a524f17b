// Package reports files, shows, checks, compares and imports signed reports, and acknowledges the escapes in them.
package reports

import (
	"time"

	"golang.org/x/crypto/ssh"

	"sbx/internal/result"
	"sbx/report"
	"sbx/report/diff"
	"sbx/report/page"
	"sbx/report/signed"
)

// Format is a form in which a report is given.
type Format string

// The forms. Text is never signed.
const (
	Text Format = "text"
	JSON Format = "json"
	HTML Format = "html"
)

// Rendering is a report ready to be shown.
type Rendering struct {
	Review report.Review
	// Data is the JSON or the page, if one of those was asked for.
	Data     []byte
	Warnings []string
}

// Stored is one of those that the host keeps.
type Stored struct {
	Name    string        `json:"name"`
	Path    string        `json:"path"`
	Time    time.Time     `json:"time,omitzero"`
	Verdict result.Status `json:"verdict,omitempty"`
	// Headline is the verdict with whatever qualifies it.
	Headline  string `json:"headline,omitempty"`
	Rehearsal bool   `json:"rehearsal"`
	// Latest marks the host's last verification.
	Latest bool `json:"latest"`
	// Problem is why it cannot be read.
	Problem string `json:"problem,omitempty"`
}

// PublicKey is the half of the signing key that a reviewer pins.
type PublicKey struct {
	PublicKey   string `json:"public_key"`
	Fingerprint string `json:"fingerprint"`
}

// Render shows a file from anywhere. It signs nothing, even on the host, and authenticates nothing.
func Render(path string, format Format) (Rendering, error) {
	file, err := signed.Read(path)
	if err != nil {
		return Rendering{}, err
	}
	document, reportJSON, err := file.Open()
	if err != nil {
		return Rendering{}, err
	}
	rendering := Rendering{
		Review: document.Review(), Data: report.PrintableJSON(reportJSON),
		Warnings: []string{"rendering authenticates nothing: use sbx report check for that"},
	}
	rendering.Review.Copied = true
	if format == HTML {
		rendering.Data, err = page.Render(rendering.Review, reportJSON)
	}
	return rendering, err
}

// Check authenticates a file against the key at keyPath, and judges it by a policy.
func Check(path, keyPath string, policy report.Policy) (report.Checked, error) {
	key, err := signed.ReadKey(keyPath)
	if err != nil {
		return report.Checked{}, err
	}
	file, err := signed.Read(path)
	if err != nil {
		return report.Checked{}, err
	}
	return file.Check(key, policy, time.Now())
}

// Compare tells what changed between two files. Given a key, it authenticates both first.
func Compare(before, after string, keyPath *string) (comparison report.Comparison, err error) {
	var key ssh.PublicKey
	if keyPath != nil {
		if key, err = signed.ReadKey(*keyPath); err != nil {
			return comparison, err
		}
	}
	a, err := openReport(before, key)
	if err != nil {
		return comparison, err
	}
	b, err := openReport(after, key)
	if err != nil {
		return comparison, err
	}
	comparison = diff.Compare(a.Review(), b.Review())
	comparison.Authentic = key != nil
	if !comparison.Authentic {
		comparison.Warnings = append(comparison.Warnings, "neither report was authenticated: give --key")
	}
	if a.SigningKey != b.SigningKey {
		comparison.Warnings = append(comparison.Warnings, "the reports name different signing keys")
	}
	return comparison, nil
}

func openReport(path string, key ssh.PublicKey) (signed.Document, error) {
	file, err := signed.Read(path)
	if err != nil {
		return signed.Document{}, err
	}
	if key != nil {
		return file.Authenticate(key)
	}
	document, _, err := file.Open()
	return document, err
}
