package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/urfave/cli/v3"
	"golang.org/x/term"

	"sbx/app"
	"sbx/internal/config"
	"sbx/report"
)

func credentialCommand(c *console) *cli.Command {
	return &cli.Command{Name: "credential", Usage: "manage the model credentials", Commands: []*cli.Command{{
		Name: "set", Usage: "check and store a credential's secret, read from stdin", ArgsUsage: "[NAME]", Action: c.setCredential,
		Flags: []cli.Flag{&cli.StringFlag{Name: "file", Usage: "read the secret from `FILE`", TakesFile: true}},
	}}}
}

func (c *console) setCredential(ctx context.Context, cmd *cli.Command) error {
	stored, err := app.SetCredential(ctx, c.source, cmd.Args().First(), func(credential config.Credential) (io.Reader, error) {
		if path := cmd.String("file"); path != "" {
			return os.Open(path)
		}
		if !report.IsTerminal(os.Stdin) {
			return os.Stdin, nil
		}
		_, _ = fmt.Fprintf(c.err.Out, "Secret of %s (%s), not shown: ", credential.Name, credential.Kind)
		defer c.err.Say("")
		secret, err := term.ReadPassword(int(os.Stdin.Fd()))
		return bytes.NewReader(secret), errors.Join(err, ctx.Err())
	}, c)
	if err != nil {
		return err
	}
	return answer(c, stored, func(p report.Printer) {
		p.Say("Stored the secret of %s. Its fingerprint is %s.", stored.Name, stored.Fingerprint)
		c.next("rehearse --agent", "have a model try to escape, which admits it to run jobs")
	})
}
