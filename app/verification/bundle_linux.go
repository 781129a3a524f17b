package verification

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"syscall"

	"sbx/app/language"
	"sbx/app/workflow"
	"sbx/catalog"
	"sbx/internal/host"
	"sbx/internal/result"
	"sbx/report"
)

//go:embed bundle_prompt.md
var reviewPrompt []byte

// Audit is step one alone. Into dir, if one is named, it writes what a person or a model needs to review the host, and no secret.
func Audit(ctx context.Context, h workflow.Host, source language.Source, dir string, w workflow.Watcher) (result.Report, error) {
	if err := h.RequireRoot(); err != nil {
		return result.Report{}, err
	}
	h.AwaitServices(ctx, w)
	v := h.Observe(ctx)
	defer v.Close()
	s, err := h.Load(v, source, w)
	if err != nil {
		return result.Report{}, err
	}
	if dir == "" {
		return audit(v, s, w), nil
	}
	folder, err := openBundle(dir)
	if err != nil {
		return result.Report{}, fmt.Errorf("--bundle: %w", err)
	}
	defer func() { _ = folder.Close() }()
	verdict := audit(v, s, w)
	if err := writeBundle(v, s, folder, verdict); err != nil {
		return verdict, err
	}
	_, _ = fmt.Fprintf(w.Progress(), "Wrote the bundle to %s. A reviewer starts with PROMPT.md.\n", report.Printable(dir))
	return verdict, nil
}

func audit(v *host.View, s workflow.Setup, w workflow.Watcher) result.Report {
	w.Step("Audit")
	results := s.Verifications().Audit(v, s.Resolved, s.Controls)
	w.Judged(results)
	return result.Judge(results)
}

// openBundle holds the folder open, so that nobody can put another in its place while root writes.
func openBundle(dir string) (*os.Root, error) {
	if err := os.MkdirAll(filepath.Clean(dir), 0o700); err != nil {
		return nil, err
	}
	folder, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	if err := makePrivate(folder); err != nil {
		return nil, errors.Join(err, folder.Close())
	}
	return folder, nil
}

func makePrivate(folder *os.Root) error {
	entries, err := fs.ReadDir(folder.FS(), ".")
	if err != nil {
		return err
	}
	if len(entries) > 0 {
		return fmt.Errorf("%s is not empty: name a new folder", folder.Name())
	}
	info, err := folder.Stat(".")
	if err != nil {
		return err
	}
	if int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return fmt.Errorf("%s is another user's: name a new folder", folder.Name())
	}
	return folder.Chmod(".", 0o700)
}

func writeBundle(v *host.View, s workflow.Setup, folder *os.Root, verdict result.Report) error {
	return errors.Join(
		folder.WriteFile("PROMPT.md", reviewPrompt, 0o600),
		writeBundled(folder, "config.json", s.Resolved),
		writeBundled(folder, "audit.json", verdict),
		writeBundled(folder, "risks.json", s.Risks),
		writeBundled(folder, "components.json", catalog.Components(v, s.Resolved)),
		writeBundled(folder, "settings.json", bundledSettings(v)),
		writeBundled(folder, "state.json", bundledState(v, s.Resolved)),
	)
}

// Findings and settings quote URLs. The config refuses a password in Kata's source, but not every query, and vets no other URL.
var (
	urlUser  = regexp.MustCompile(`(://)[^/"\s]*@`)
	urlQuery = regexp.MustCompile(`(://[^?#"\s]*)[?#](?:[^"\\\s]|\\.)*`)
)

func writeBundled[T any](folder *os.Root, name string, value T) error {
	var text bytes.Buffer
	if err := report.JSON(&text, value); err != nil {
		return err
	}
	return folder.WriteFile(name, urlQuery.ReplaceAll(urlUser.ReplaceAll(text.Bytes(), []byte("$1")), []byte("$1")), 0o600)
}
