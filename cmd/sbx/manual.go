package main

import (
	"context"
	"embed"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/urfave/cli/v3"

	"sbx/cmd/sbx/view"
)

// The completion scripts are static. The library's own would run sbx with the words typed so far,
// and after "sbx run --" those are a command to start.
//
//go:embed manual/*.tmpl
var manualTemplates embed.FS

var manualFunctions = template.FuncMap{
	"join": strings.Join,
	"roff": strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`).Replace,
	// bash, zsh and fish all read this form alike.
	"quote": func(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" },
}

// manualCommand prints the man page and the completion scripts, from the definition of the commands.
func manualCommand(c *console) *cli.Command {
	form := func(name, usage string) *cli.Command {
		return &cli.Command{Name: name, Usage: usage, Action: func(_ context.Context, cmd *cli.Command) error {
			text, err := renderManual(name, cmd.Root())
			return c.show(view.Manual(text), err)
		}}
	}
	return &cli.Command{Name: "manual", Usage: "print the man page, or a shell's completion", Commands: []*cli.Command{
		form("man", "print the man page"),
		form("bash", "print the completion for bash"),
		form("zsh", "print the completion for zsh"),
		form("fish", "print the completion for fish"),
	}}
}

func renderManual(form string, root *cli.Command) (string, error) {
	name := form + ".tmpl"
	parsed, err := template.New(name).Funcs(manualFunctions).ParseFS(manualTemplates, "manual/"+name)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	err = parsed.Execute(&text, manualEntries(root, "", nil))
	return text.String(), err
}

// manualEntry is one command, as a user sees it.
type manualEntry struct {
	Path, Arguments, Usage string
	Commands               []*cli.Command
	Own, Inherited         []manualFlag
}

type manualFlag struct {
	Names                 []string // with their dashes
	Value, Usage, Default string   // Value is empty for a switch
}

// Flags are all that the command takes.
func (e manualEntry) Flags() []manualFlag { return slices.Concat(e.Own, e.Inherited) }

// manualEntries lists a command, then all below it.
func manualEntries(command *cli.Command, parent string, inherited []manualFlag) []manualEntry {
	entry := manualEntry{
		Path: strings.TrimSpace(parent + " " + command.Name), Arguments: command.ArgsUsage, Usage: command.Usage,
		Commands: command.VisibleCommands(), Inherited: inherited,
	}
	for _, flag := range command.VisibleFlags() {
		if parent != "" && flag.Names()[0] == "help" {
			continue // the library gives each command one, and the root's stands for them all
		}
		described := describeFlag(flag)
		entry.Own = append(entry.Own, described)
		if local, ok := flag.(cli.LocalFlag); !ok || !local.IsLocal() || parent == "" {
			inherited = append(slices.Clip(inherited), described)
		}
	}
	entries := []manualEntry{entry}
	for _, sub := range entry.Commands {
		entries = append(entries, manualEntries(sub, entry.Path, inherited)...)
	}
	return entries
}

var placeholder = regexp.MustCompile("`(.*?)`")

func describeFlag(flag cli.Flag) manualFlag {
	var described manualFlag
	for _, name := range flag.Names() {
		described.Names = append(described.Names, strings.Repeat("-", min(len(name), 2))+name)
	}
	documented := flag.(cli.DocGenerationFlag)
	described.Usage = strings.ReplaceAll(documented.GetUsage(), "`", "")
	if documented.TakesValue() {
		described.Value, described.Default = "VALUE", strings.Trim(documented.GetValue(), `"`)
		if named := placeholder.FindStringSubmatch(documented.GetUsage()); named != nil {
			described.Value = named[1]
		}
	}
	return described
}
