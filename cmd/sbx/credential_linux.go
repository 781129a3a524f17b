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

	"sbx/app/credentials"
	"sbx/cmd/sbx/view"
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
	stored, err := credentials.Set(ctx, c.host, c.source, cmd.Args().First(), func(credential config.Credential) (io.Reader, error) {
		if path := cmd.String("file"); path != "" {
			return os.Open(path)
		}
		if !report.IsTerminal(os.Stdin) {
			return os.Stdin, nil
		}
		_, _ = fmt.Fprintf(os.Stderr, "Secret of %s (%s), not shown: ", credential.Name, credential.Kind)
		defer fmt.Fprintln(os.Stderr)
		secret, err := term.ReadPassword(int(os.Stdin.Fd()))
		return bytes.NewReader(secret), errors.Join(err, ctx.Err())
	}, c.view())
	return c.show(view.CredentialStored(stored), err)
}
