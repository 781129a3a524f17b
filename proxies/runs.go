package proxies

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"syscall"

	"sbx/internal/host"
	"sbx/proxies/gate"
	"sbx/proxies/store"
)

type (
	// Grant is what one run may do, and from which address.
	Grant = store.Grant
	// LogLine records one request.
	LogLine = store.LogLine
	// Decision is what a proxy made of a request.
	Decision = store.Decision
)

// The decisions.
const (
	Allowed = store.Allowed
	Denied  = store.Denied
	Health  = store.Health
)

// HealthPath is where each proxy answers a GET itself, given the run's token as a bearer token.
const HealthPath = gate.HealthPath

// ReadLog reads a log that Release has moved.
func ReadLog(path string) ([]LogLine, error) { return store.ReadLog(path) }

// Register returns a new token for a run. When it returns without an error, both proxies accept the token and can log
// the run. Call Release afterwards, even if Register failed.
func Register(grant Grant) (token string, err error) { return register(store.Host, grant) }

func register(root store.Root, grant Grant) (string, error) {
	grant.Address = grant.Address.Unmap()
	if err := store.CheckRun(grant.Run); err != nil {
		return "", err
	}
	if !grant.Address.IsValid() || grant.MaxCalls < 0 {
		return "", fmt.Errorf("register run %s: it needs an address, and a budget that is not negative", grant.Run)
	}
	token := "sbx-" + rand.Text()
	if err := activate(root, grant, token); err != nil {
		return "", errors.Join(fmt.Errorf("register run %s: %w", grant.Run, err), revoke(root, grant.Run))
	}
	return token, nil
}

func activate(root store.Root, grant Grant, token string) error {
	v := host.NewView(context.Background())
	defer v.Close()
	if err := root.CreateRunFiles(grant.Run); err != nil {
		return fmt.Errorf("its logs cannot be made: %w; check the disk, then run sbx apply", err)
	}
	if err := root.Grant(v, grant, token); err != nil {
		return err
	}
	for _, p := range store.Proxies {
		state, err := gate.Send(v.Context(), root, p, gate.ReloadGrants)
		if err != nil {
			return fmt.Errorf("%w; run sbx apply", err)
		}
		_, hasScope := state.Policy.Scopes[grant.Scope]
		_, hasCredential := state.Policy.Credentials[grant.Credential]
		switch {
		case !slices.Contains(state.Runs, grant.Run):
			return fmt.Errorf("the %s proxy did not take it (%s); run sbx apply", p, state.Problem)
		case grant.Scope != "" && !hasScope:
			return fmt.Errorf("the %s proxy has loaded no scope %q; declare it and run sbx apply", p, grant.Scope)
		case grant.Credential != "" && !hasCredential:
			return fmt.Errorf("the %s proxy has loaded no credential %q; declare it and run sbx apply", p, grant.Credential)
		}
	}
	return nil
}

// Release revokes a run's token, ends its connections, and moves its logs to egress.jsonl and
// credential.jsonl in recordDir. It can be repeated, and does nothing for a run that was never registered.
func Release(run, recordDir string) error { return release(store.Host, run, recordDir) }

func release(root store.Root, run, recordDir string) error {
	if err := store.CheckRun(run); err != nil {
		return err
	}
	// The logs are saved even if a proxy does not answer: they are the evidence.
	revokeErr := revoke(root, run)
	archiveErr := root.Archive(run, recordDir)
	if err := errors.Join(revokeErr, archiveErr); err != nil {
		return fmt.Errorf("release run %s: %w", run, err)
	}
	return nil
}

func revoke(root store.Root, run string) error {
	errs := []error{root.Revoke(run)}
	for _, p := range store.Proxies {
		// A proxy that is down has no connections, and will find the grant gone.
		_, err := gate.Send(context.Background(), root, p, gate.ReloadGrants)
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ECONNREFUSED) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}
