package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"sbx/app/reports"
	"sbx/cmd/sbx/view"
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

func (c *console) reportFormat(cmd *cli.Command) (reports.Format, error) {
	implied := reports.Text
	if byName := reports.Format(strings.TrimPrefix(strings.ToLower(filepath.Ext(cmd.String("out"))), ".")); byName == reports.JSON || byName == reports.HTML {
		implied = byName
	} else if c.options.JSON {
		implied = reports.JSON
	}
	format := cmp.Or(reports.Format(strings.ToLower(cmd.String("format"))), implied)
	switch {
	case !slices.Contains([]reports.Format{reports.Text, reports.JSON, reports.HTML}, format):
		return "", fmt.Errorf("--format %s: the formats are text, json and html", format)
	case c.options.JSON && format != reports.JSON && cmd.String("out") == "":
		return "", fmt.Errorf("--json keeps stdout for JSON: write the %s report to a file with --out", format)
	}
	return format, nil
}

func (c *console) report(ctx context.Context, cmd *cli.Command) error {
	format, err := c.reportFormat(cmd)
	if err != nil {
		return err
	}
	var rendering reports.Rendering
	switch file := cmd.Args().First(); {
	case !cmd.Args().Present():
		rendering, err = c.storedReport(ctx, cmd.String("name"), format)
	case cmd.IsSet("name"):
		err = errors.New("give a FILE or --name, but not both")
	case sameFile(file, cmd.String("out")):
		err = fmt.Errorf("--out would overwrite %s, and its signature with it: choose another name", file)
	default:
		rendering, err = reports.Render(file, format)
	}
	if err != nil {
		return err
	}
	defer c.view().Page().Stderr.Warnings(rendering.Warnings) // last, where a long report does not scroll them away
	return c.deliver(rendering, format, cmd.String("out"))
}

func sameFile(a, b string) bool {
	first, _ := os.Stat(a) // what is not there is the same as nothing
	second, _ := os.Stat(b)
	return os.SameFile(first, second)
}

func (c *console) deliver(rendering reports.Rendering, format reports.Format, out string) error {
	if format == reports.Text {
		rendering.Data = view.Review(rendering.Review, out != "", c.options.Verbose)
	}
	if out == "" {
		_, err := os.Stdout.Write(rendering.Data)
		return err
	}
	err := os.WriteFile(out, rendering.Data, 0o644)
	return c.show(view.Written(out), err)
}

func (c *console) listReports(context.Context, *cli.Command) error {
	stored, err := c.storedReports()
	return c.show(view.Reports(stored), err)
}

func (c *console) reportKey(context.Context, *cli.Command) error {
	key, err := c.publicKey()
	return c.show(view.Key(key), err)
}
