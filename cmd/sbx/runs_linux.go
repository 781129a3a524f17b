package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"sbx/app"
	"sbx/internal/config"
	"sbx/report"
	"sbx/runs/launch"
	"sbx/runs/record"
)

func psCommand(c *console) *cli.Command {
	return &cli.Command{Name: "ps", Usage: "list the runs", Action: c.ps,
		Flags: []cli.Flag{&cli.BoolFlag{Name: "all", Aliases: []string{"a"}, Usage: "ended runs too, failures first"}}}
}

func logsCommand(c *console) *cli.Command {
	return &cli.Command{Name: "logs", Usage: "show a run's tool calls and proxy decisions, in order", ArgsUsage: "ID", Action: c.logs,
		Flags: []cli.Flag{&cli.BoolFlag{Name: "follow", Aliases: []string{"f"}, Usage: "go on until the run ends"}}}
}

func stopCommand(c *console) *cli.Command {
	return &cli.Command{Name: "stop", Usage: "end runs for good, and keep what they have made", ArgsUsage: "ID...", Action: c.stop,
		Flags: []cli.Flag{&cli.BoolFlag{Name: "all", Usage: "every queued and live run"}}}
}

func copyCommand(c *console) *cli.Command {
	return &cli.Command{Name: "cp", Usage: "copy a file or a folder into or out of a live run", ArgsUsage: "ID:PATH PATH | PATH ID:PATH ...", Action: c.copy}
}

func (c *console) ps(_ context.Context, cmd *cli.Command) error {
	listing, err := app.List(cmd.Bool("all"))
	if err != nil {
		return err
	}
	return answer(c, listing, func(p report.Printer) {
		if showRuns(p, listing.Runs); listing.Waiting != "" {
			p.Say("\nQueued runs wait: %s", listing.Waiting)
		}
	})
}

func showRuns(p report.Printer, runs []record.Summary) {
	rows := make([][]string, len(runs))
	for i, s := range runs {
		cost := "-"
		if s.CostUSD != nil {
			cost = fmt.Sprintf("$%.2f", *s.CostUSD)
		}
		rows[i] = []string{s.ID, s.Name, age(time.Since(s.Created)), strconv.Itoa(s.Turns), cost, strconv.Itoa(s.Denials), stateOf(s)}
	}
	p.Table([]string{"ID", "NAME", "AGE", "TURNS", "COST", "DENIALS", "STATE"}, rows)
}

func age(d time.Duration) string {
	switch {
	case d < 2*time.Minute:
		return fmt.Sprintf("%.0fs", d.Seconds())
	case d < 2*time.Hour:
		return fmt.Sprintf("%.0fm", d.Minutes())
	case d < 48*time.Hour:
		return fmt.Sprintf("%.0fh", d.Hours())
	}
	return fmt.Sprintf("%.0fd", d.Hours()/24)
}

func stateOf(s record.Summary) string {
	switch {
	case s.Waiting != nil:
		return "waits for " + s.Waiting.String()
	case s.Result == nil:
		return string(s.State)
	case s.Failed():
		return fmt.Sprintf("FAILED %.100s", report.OneLine(outcomeOf(s)))
	case s.Result.ByPerson:
		return "stopped"
	}
	return "done"
}

func outcomeOf(s record.Summary) string {
	switch {
	case s.Result == nil:
		return string(s.State)
	case s.Result.Leftovers != "":
		return s.Result.String() + "; not cleared away: " + s.Result.Leftovers
	}
	return s.Result.String()
}

func (c *console) logs(ctx context.Context, cmd *cli.Command) error {
	run, err := app.FindRun(cmd.Args().First())
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(c.out.Out, 64<<10)
	return app.Logs(ctx, run, cmd.Bool("follow"), func(events []record.Event) error {
		for _, event := range events {
			if c.json {
				line, _ := json.Marshal(event)                              // plain fields always encode. One a line, so that a monitor can read as it goes
				_, _ = fmt.Fprintf(out, "%s\n", report.PrintableJSON(line)) // Flush has the error
			} else {
				_, _ = fmt.Fprintf(out, "%s %-7s %s\n", event.Time.Local().Format(time.TimeOnly), event.Kind, report.OneLine(event.Text))
			}
		}
		return out.Flush()
	})
}

func (c *console) stop(ctx context.Context, cmd *cli.Command) error {
	if cmd.Args().Present() == cmd.Bool("all") {
		return errors.New("name the runs to stop, or give --all")
	}
	summaries, err := app.Stop(ctx, cmd.Args().Slice())
	if err != nil {
		return err
	}
	return answer(c, app.Listing{Runs: summaries}, func(p report.Printer) {
		for _, s := range summaries {
			p.Say("%s  %s", s.ID, report.OneLine(outcomeOf(s)))
		}
	})
}

// inRun splits ID:PATH. A local path that has a colon is written with a slash before it, as ./a:b.
func inRun(word string) (id, path string, found bool) {
	id, path, found = strings.Cut(word, ":")
	return id, path, found && !strings.Contains(id, "/")
}

func (c *console) copy(ctx context.Context, cmd *cli.Command) error {
	source, destination := cmd.Args().Get(0), cmd.Args().Get(1)
	fromID, fromPath, out := inRun(source)
	toID, toPath, in := inRun(destination)
	if cmd.Args().Len() != 2 || out == in {
		return errors.New("give two paths, one of them in a run, as in: sbx cp 3f9c:/out/notes.md notes.md")
	}
	if in {
		run, err := app.FindRun(toID)
		if err == nil {
			err = launch.UnitOf(run).CopyIn(ctx, source, toPath)
		}
		if err != nil {
			return err
		}
		return answer(c, map[string]string{"copied": source}, func(report.Printer) {})
	}
	run, err := app.FindRun(fromID)
	if err != nil {
		return err
	}
	summary, err := launch.UnitOf(run).CopyOut(ctx, fromPath, destination)
	if err != nil {
		return err
	}
	err = answer(c, summary, func(p report.Printer) {
		for _, skipped := range summary.Skipped {
			p.Say("Left out %s", skipped)
		}
		for _, kept := range slices.Sorted(maps.Keys(summary.Renamed)) {
			p.Say("Kept %s as %s", summary.Renamed[kept], kept)
		}
		for _, link := range slices.Sorted(maps.Keys(summary.Links)) {
			p.Say("Left out %s: it is a link to %s", link, summary.Links[link])
		}
	})
	if err == nil && summary.Truncated {
		return fmt.Errorf("only %s was copied: the rest was cut short, or over the limit", config.Size(summary.Bytes))
	}
	return err
}
