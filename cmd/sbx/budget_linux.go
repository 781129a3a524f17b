package main

import (
	"errors"

	"github.com/urfave/cli/v3"

	"sbx/runs/launch"
)

func maxCallsFlag() *cli.IntFlag {
	return &cli.IntFlag{
		Name: "max-calls", Value: launch.DefaultMaxCalls, Usage: "for a command with a credential: end it when it needs more than `N` model calls",
		Validator: func(calls int) error {
			if calls < 1 {
				return errors.New("a budget is at least 1 call; for none, leave out --credential")
			}
			return nil
		},
	}
}
