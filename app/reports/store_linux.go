package reports

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"sbx/internal/host"
	"sbx/internal/result"
	"sbx/report/page"
	"sbx/report/signed"
)

// store keeps each report as NAME.json and NAME.html. Both are signed when they are filed, and never change.
type store struct{ dir, keyPath string }

// latestLink points at the host's last verification. Names would not do, since a clock can be set back.
const latestLink = "latest"

func (s store) lock() (unlock func(), err error) {
	if err := errors.Join(os.MkdirAll(filepath.Dir(s.dir), 0o755), os.MkdirAll(s.dir, 0o700)); err != nil {
		return nil, err
	}
	return host.Lock(context.Background(), filepath.Join(s.dir, ".lock"), host.Exclusive, func() {})
}

func (s store) file(verification result.Verification) (path string, err error) {
	unlock, err := s.lock()
	if err != nil {
		return "", err
	}
	defer unlock()
	latest := filepath.Join(s.dir, latestLink)
	if !verification.Rehearsal {
		// If what follows fails, an earlier pass must not stand in for this verdict.
		if err := host.Remove(latest); err != nil {
			return "", err
		}
	}
	key, err := s.signingKey()
	if err != nil {
		return "", err
	}
	reportJSON, html, err := signBothForms(signed.Document{Verification: verification}, key)
	if err != nil {
		return "", err
	}
	name, err := s.freeName(verification)
	if err != nil {
		return "", err
	}
	// The page goes first, since it is the JSON that puts a report in the list.
	if err := host.WriteFile(s.path(name, HTML), bytes.NewReader(html), 0o600); err != nil {
		return "", err
	}
	path = s.path(name, JSON)
	if err := host.WriteFile(path, bytes.NewReader(reportJSON), 0o600); err != nil || verification.Rehearsal {
		return path, err
	}
	return path, host.WriteLink(latest, filepath.Base(path))
}

func signBothForms(unsigned signed.Document, key ssh.Signer) (reportJSON, html []byte, err error) {
	if reportJSON, err = unsigned.Seal(key); err != nil {
		return nil, nil, err
	}
	// The page is drawn from what a reviewer's sbx will read.
	document, _, err := signed.File{Name: "the new report", Data: reportJSON}.Open()
	if err != nil {
		return nil, nil, err
	}
	if html, err = page.Render(document.Review(), reportJSON); err == nil {
		html, err = signed.Sign(html, key)
	}
	return reportJSON, html, err
}

func (s store) path(name string, format Format) string {
	return filepath.Join(s.dir, name+"."+string(format))
}

func (s store) freeName(verification result.Verification) (string, error) {
	taken, err := s.names()
	stem := verification.Time.UTC().Format("20060102T150405Z")
	if verification.Rehearsal {
		stem += "-rehearsal"
	}
	name := stem
	for n := 2; slices.Contains(taken, name); n++ {
		name = fmt.Sprintf("%s-%d", stem, n)
	}
	return name, err
}

// names lists the reports, oldest first.
func (s store) names() (names []string, err error) {
	entries, err := os.ReadDir(s.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if name, isReport := strings.CutSuffix(entry.Name(), ".json"); isReport {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, err
}

func (s store) latest() (name string, err error) {
	target, err := os.Readlink(filepath.Join(s.dir, latestLink))
	if errors.Is(err, fs.ErrNotExist) {
		return "", errors.New("there is no report of this host's last verification: run sbx verify, or see sbx report list for rehearsals and earlier reports")
	}
	return strings.TrimSuffix(target, ".json"), err
}

func (s store) render(name string, format Format) (Rendering, error) {
	if names, err := s.names(); err != nil {
		return Rendering{}, err
	} else if !slices.Contains(names, name) {
		return Rendering{}, fmt.Errorf("this host has no report named %q: see sbx report list", name)
	}
	if format == Text {
		format = JSON
	}
	return s.open(name, format)
}

func (s store) open(name string, format Format) (Rendering, error) {
	file, err := signed.Read(s.path(name, format))
	if err != nil {
		return Rendering{}, err
	}
	document, _, err := file.Open()
	return Rendering{Review: document.Review(), Data: file.Data}, err
}

// lapsed gives a stored pass that the host no longer stands by. The JSON and the page are signed anew with the cause in them,
// since a warning on stderr would not reach the reviewer.
func (s store) lapsed(name string, format Format, cause error) (Rendering, error) {
	key, err := s.key()
	if err != nil {
		return Rendering{}, err
	}
	// The key signs again only what it has signed before.
	document, err := openReport(s.path(name, JSON), key.PublicKey())
	if err != nil {
		return Rendering{}, fmt.Errorf("this verification does not stand (%w), and its report cannot be marked so: %w", cause, err)
	}
	document.Lapsed = cause.Error()
	data, html, err := signBothForms(document, key)
	if format == HTML {
		data = html
	}
	return Rendering{Review: document.Review(), Data: data, Warnings: []string{fmt.Sprintf("this verification does not stand (%v)", cause)}}, err
}

func (s store) list() ([]Stored, error) {
	names, err := s.names()
	latest, _ := s.latest() // with none, no report is marked
	listed := []Stored{}
	for _, name := range names {
		stored, unreadable := s.open(name, JSON)
		v := stored.Review
		entry := Stored{Name: name, Path: s.path(name, JSON), Time: v.Time, Verdict: v.Verdict, Headline: v.Headline(), Rehearsal: v.Rehearsal, Latest: name == latest}
		if unreadable != nil {
			entry.Problem = unreadable.Error()
		}
		listed = append(listed, entry)
	}
	return listed, err
}
