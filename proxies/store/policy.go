package store

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/paths"
)

// Policy is the part of the config that the proxies enforce. The zero Policy allows nothing.
type Policy struct {
	Subnet      netip.Prefix                 `json:"subnet"`
	Scopes      map[string][]string          `json:"scopes"`
	Credentials map[string]config.Credential `json:"credentials"`
}

// NewPolicy takes the policy from a resolved config. The order of blocks and entries does not show in it.
func NewPolicy(cfg config.Config) Policy {
	policy := Policy{cfg.Network.Subnet, map[string][]string{}, map[string]config.Credential{}}
	for _, scope := range cfg.Scopes {
		entries := append([]string{}, scope.Allow...)
		slices.Sort(entries)
		policy.Scopes[scope.Name] = slices.Compact(entries)
	}
	for _, credential := range cfg.Credentials {
		policy.Credentials[credential.Name] = credential
	}
	return policy
}

// PolicyFormat is how a policy is stored.
var PolicyFormat = host.Format[Policy]{Name: "proxy policy", Version: 1}

// String gives the policy as its file holds it. Equal policies give equal text.
func (p Policy) String() string {
	text, err := PolicyFormat.Encode(p)
	if err != nil {
		panic(err) // strings, maps and a prefix always marshal
	}
	return string(text)
}

// Policy reads the policy file.
func (r Root) Policy(v *host.View) (Policy, error) {
	policy, found, err := PolicyFormat.Read(v, r.Path(paths.ProxyPolicy))
	if err == nil && !found {
		err = errors.New(paths.ProxyPolicy + " is missing")
	}
	if err != nil {
		return Policy{}, fmt.Errorf("%w: run sbx apply", err)
	}
	return policy, nil
}
