package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"sbx/app"
	"sbx/report"
)

func reportCommands(c *console) []*cli.Command {
	return []*cli.Command{{
		Name: "report", Usage: "show the host's last verification, or a report FILE", ArgsUsage: "[FILE]", Action: c.report,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "format", Local: true, Usage: "`FORMAT` is text, json or html (default: by the name of --out, else text)"},
			&cli.StringFlag{Name: "out", Local: true, TakesFile: true, Usage: "write to `PATH`, and not to stdout"},
			&cli.StringFlag{Name: "name", Local: true, Usage: "show the stored report `NAME`, from sbx report list"},
		},
		Commands: append([]*cli.Command{
			checkCommand(c), diffCommand(c),
			{Name: "list", Usage: "list the reports that this host keeps", Action: c.listReports},
			{Name: "key", Usage: "print the public key that a reviewer pins", Action: c.reportKey},
		}, hostReportCommands(c)...),
	}}
}

func (c *console) reportFormat(cmd *cli.Command) (app.ReportFormat, error) {
	implied := app.TextReport
	if byName := app.ReportFormat(strings.TrimPrefix(strings.ToLower(filepath.Ext(cmd.String("out"))), ".")); byName == app.JSONReport || byName == app.HTMLReport {
		implied = byName
	} else if c.json {
		implied = app.JSONReport
	}
	format := cmp.Or(app.ReportFormat(strings.ToLower(cmd.String("format"))), implied)
	switch {
	case !slices.Contains([]app.ReportFormat{app.TextReport, app.JSONReport, app.HTMLReport}, format):
		return "", fmt.Errorf("--format %s: the formats are text, json and html", format)
	case c.json && format != app.JSONReport && cmd.String("out") == "":
		return "", fmt.Errorf("--json keeps stdout for JSON: write the %s report to a file with --out", format)
	}
	return format, nil
}

func (c *console) report(ctx context.Context, cmd *cli.Command) error {
	format, err := c.reportFormat(cmd)
	if err != nil {
		return err
	}
	var rendering app.Rendering
	switch file := cmd.Args().First(); {
	case !cmd.Args().Present():
		rendering, err = app.HostReport(ctx, cmd.String("name"), format)
	case cmd.IsSet("name"):
		err = errors.New("give a FILE or --name, but not both")
	case sameFile(file, cmd.String("out")):
		err = fmt.Errorf("--out would overwrite %s, and its signature with it: choose another name", file)
	default:
		rendering, err = app.RenderReport(file, format)
	}
	if err != nil {
		return err
	}
	defer c.err.Warnings(rendering.Warnings) // last, where a long report does not scroll them away
	return c.deliver(rendering, format, cmd.String("out"))
}

func sameFile(a, b string) bool {
	first, _ := os.Stat(a) // what is not there is the same as nothing
	second, _ := os.Stat(b)
	return os.SameFile(first, second)
}

func (c *console) deliver(rendering app.Rendering, format app.ReportFormat, out string) error {
	if format == app.TextReport {
		var text bytes.Buffer
		// A file has no screen to fit.
		report.Printer{Out: &text, Colour: c.out.Colour && out == "", Verbose: c.verbose || out != ""}.Review(rendering.Review)
		rendering.Data = text.Bytes()
	}
	if out == "" {
		_, err := c.out.Out.Write(rendering.Data)
		return err
	}
	if err := os.WriteFile(out, rendering.Data, 0o644); err != nil {
		return err
	}
	return answer(c, map[string]string{"path": out}, func(report.Printer) { c.err.Say("Wrote %s.", out) })
}

func (c *console) listReports(context.Context, *cli.Command) error {
	stored, err := app.HostReports()
	if err != nil {
		return err
	}
	return answer(c, map[string][]app.StoredReport{"reports": stored}, func(p report.Printer) {
		var rows [][]string
		for _, each := range stored {
			note := each.Problem
			if each.Rehearsal {
				note = "a rehearsal"
			} else if each.Latest {
				note = cmp.Or(note, "the last verification")
			}
			rows = append(rows, []string{each.Name, each.Headline, each.Path, note})
		}
		p.Table([]string{"NAME", "VERDICT", "FILE", "NOTE"}, rows)
	})
}

func (c *console) reportKey(context.Context, *cli.Command) error {
	key, err := app.ReportKey()
	if err != nil {
		return err
	}
	return answer(c, key, func(p report.Printer) {
		p.Say("%s", key.PublicKey)
		c.err.Say("Its fingerprint is %s. Give it to the reviewer by another route than the reports.", key.Fingerprint)
	})
}
