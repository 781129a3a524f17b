package main

import (
	"slices"

	"sbx/app/language"
	"sbx/cmd/sbx/view"
)

// console is the flags that every command has.
type console struct {
	host    machine
	source  language.Source
	options view.Options
	args    []string // as typed: the flag parser drops "--"
}

func (c *console) view() view.View { return view.New(c.options) }

// show gives a workflow's answer, unless it failed.
func (c *console) show(answer view.Answer, failure error) error {
	if failure != nil {
		return failure
	}
	return c.view().Show(answer)
}

// showAndExit is show for an answer that also decides the exit code. exit is nil for 0.
func (c *console) showAndExit(answer view.Answer, failure, exit error) error {
	if err := c.show(answer, failure); err != nil {
		return err
	}
	return exit
}

// fail looks for --json itself, since a bad flag stops the parser before it gets to that one.
func (c *console) fail(err error) {
	flags := c.args
	if end := slices.Index(flags, "--"); end >= 0 {
		flags = flags[:end]
	}
	if slices.Contains(flags, "--json") || slices.Contains(flags, "-json") {
		c.options.JSON = true
	}
	c.view().Fail(err)
}
