// Package signed is the file that a reviewer is given: its format, its signature, and the check of both.
package signed

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"sbx/internal/result"
	"sbx/report"
)

const formatName = "sbx-report"

// FormatVersion is that of the reports that this sbx writes. It opens every earlier one.
const FormatVersion = 2

// header holds the first fields of a report. Their order puts the signature on the second line.
type header struct {
	Signature string `json:"signature"`
	Format    string `json:"format"`
	Version   int    `json:"version"`
}

// Document is what a report says. None of it is authentic until its File has been checked.
type Document struct {
	header
	// SigningKey is a fingerprint for people to compare. No check relies on it.
	SigningKey string `json:"signing_key"`
	// Lapsed says why the host no longer stood by the verification when it gave out this copy.
	Lapsed string `json:"lapsed,omitempty"`
	// WaivedProbes repeats, for scripts, which probes of the boundary the verdict lets through by a waiver.
	WaivedProbes []string `json:"waived_boundary,omitempty"`
	result.Verification
}

// Review is the document as it is shown and judged.
func (d Document) Review() report.Review {
	return report.Review{Verification: d.Verification, Version: d.Version, SigningKey: d.SigningKey, Lapsed: d.Lapsed}
}

func encode(document Document) ([]byte, error) {
	document.header = header{Format: formatName, Version: FormatVersion}
	document.WaivedProbes = document.WaivedBoundary()
	var encoded bytes.Buffer
	err := report.JSON(&encoded, document)
	return encoded.Bytes(), err
}

func decode(data []byte) (Document, error) {
	// The header is read alone first, since a later version may have fields that this one refuses.
	var head header
	if err := json.NewDecoder(bytes.NewReader(data)).Decode(&head); err != nil {
		return Document{}, fmt.Errorf("it is damaged, or is not an sbx report (%w): %s", err, getAgain)
	}
	if head.Format != formatName || head.Version < 1 {
		return Document{}, errors.New("it is not an sbx report: " + getAgain)
	}
	if head.Version > FormatVersion {
		return Document{}, fmt.Errorf("it is version %d of the report format, and this sbx reads up to %d: use a newer sbx", head.Version, FormatVersion)
	}

	var document Document
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&document); err != nil {
		return Document{}, fmt.Errorf("it is damaged, or a newer sbx wrote it (%w): use the host's version of sbx", err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return Document{}, errors.New("something follows the end of the report: " + getAgain)
	}
	if err := errors.Join(refuseRepeatedKeys(data), document.validate()); err != nil {
		return Document{}, fmt.Errorf("%w: %s", err, getAgain)
	}
	return document, nil
}

// validate refuses a report whose summary could mislead about its own results.
func (d Document) validate() error {
	if d.Time.IsZero() {
		return errors.New("it has no time")
	}
	if d.Version > 1 && !slices.Equal(d.WaivedProbes, d.WaivedBoundary()) {
		return errors.New("its waived_boundary does not follow from its results")
	}
	judged := []result.Report{d.Report}
	for _, test := range d.AgentTests {
		judged = append(judged, test.Report)
	}
	for _, j := range judged {
		for _, r := range j.Results {
			if !slices.Contains(report.BestFirst, r.Status) {
				return fmt.Errorf("result %q has the unknown status %q", r.ID, r.Status)
			}
		}
		if j.Verdict != result.Fail && j.Verdict != result.Judge(j.Results).Verdict {
			return fmt.Errorf("its verdict %q does not follow from its results", j.Verdict)
		}
	}
	return nil
}
