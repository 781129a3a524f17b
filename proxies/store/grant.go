package store

import (
	"bytes"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"log"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/paths"
)

// Grant is what one run may do, and from where.
type Grant struct {
	Run        string     `json:"run"`
	Address    netip.Addr `json:"address"`
	Scope      string     `json:"scope,omitempty"`      // empty reaches nothing
	Credential string     `json:"credential,omitempty"` // empty makes no model call
	MaxCalls   int        `json:"max_calls,omitempty"`  // 0 is no budget
	Models     []string   `json:"models,omitempty"`     // none, as in version 1, makes no model call
}

// MayCall reports whether the run may call a model, in any spelling.
func (g Grant) MayCall(model string) bool {
	return slices.Contains(g.Models, config.AnyModel) || config.HasModel(g.Models, model)
}

// Registration is a grant as stored. It lies under /run, so a reboot revokes it.
type Registration struct {
	Grant
	TokenSHA256 string `json:"token_sha256"`
}

// registrationFormat is at version 2, which added Models. A registration of version 1 still opens, and allows no model
// call.
var registrationFormat = host.Format[Registration]{Name: "run registration", Version: 2}

// NewRegistration binds a grant to a token. It keeps only the token's digest.
func NewRegistration(grant Grant, token string) Registration {
	return Registration{Grant: grant, TokenSHA256: hashToken(token)}
}

// Accepts reports whether token is the run's own.
func (r Registration) Accepts(token string) bool {
	return subtle.ConstantTimeCompare([]byte(hashToken(token)), []byte(r.TokenSHA256)) == 1
}

func hashToken(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}

var runPattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]*$`)

// CheckRun refuses a run id that is not safe as a file name.
func CheckRun(run string) error {
	if len(run) > 128 || !runPattern.MatchString(run) {
		return fmt.Errorf("%q is not a run id: it takes letters, digits, '.', '_' and '-'", run)
	}
	return nil
}

func (r Root) grantPath(run string) string { return filepath.Join(r.Path(paths.Grants), run+".json") }

// Grant stores a registration, and revokes any that an earlier run left on the same address.
func (r Root) Grant(v *host.View, grant Grant, token string) error {
	earlier, err := r.Registrations(v)
	if err != nil {
		return err
	}
	for _, other := range earlier {
		if other.Address == grant.Address {
			if err := r.Revoke(other.Run); err != nil {
				return err
			}
		}
	}
	// The proxies must be able to read the folder, whatever the umask is.
	dir := r.Path(paths.Grants)
	mkdirErr := os.MkdirAll(dir, 0o755)
	modeErr := os.Chmod(dir, 0o755)
	parentErr := os.Chmod(filepath.Dir(dir), 0o755)
	if err := errors.Join(mkdirErr, modeErr, parentErr); err != nil {
		return err
	}
	data, err := registrationFormat.Encode(NewRegistration(grant, token))
	if err != nil {
		return err
	}
	return host.WriteFile(r.grantPath(grant.Run), bytes.NewReader(data), 0o644)
}

// Revoke removes a run's registration, if it has one.
func (r Root) Revoke(run string) error { return host.Remove(r.grantPath(run)) }

// Registrations reads every registration. One that is damaged grants nothing, and does not harm the others.
func (r Root) Registrations(v *host.View) ([]Registration, error) {
	names, err := host.Folders.Get(v, r.Path(paths.Grants))
	if err != nil {
		return nil, err
	}
	var all []Registration
	for _, name := range names {
		run, isGrant := strings.CutSuffix(name, ".json")
		if !isGrant || CheckRun(run) != nil {
			continue
		}
		registration, found, err := registrationFormat.Read(v, r.grantPath(run))
		if err != nil {
			log.Print(err)
		} else if found && registration.Run == run {
			all = append(all, registration)
		}
	}
	return all, nil
}
