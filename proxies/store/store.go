// Package store holds the files that root and the proxies share: the policy,
// each run's grant, and each run's logs. Root writes the first two and makes
// the logs; a proxy can only add to a log that exists.
package store

import (
	"path/filepath"

	"sbx/internal/paths"
)

// Proxy names one of the two proxies.
type Proxy string

// The proxies.
const (
	Egress     Proxy = "egress"
	Credential Proxy = "credential"
)

// Proxies lists both.
var Proxies = []Proxy{Egress, Credential}

// Root is the folder that host paths are relative to.
type Root string

// Host is the real host.
const Host Root = "/"

// Path places a host path under the root.
func (r Root) Path(path string) string { return filepath.Join(string(r), path) }

// Exchange is the path at which the credential proxy keeps a credential's last token exchange.
func (r Root) Exchange(credential string) string {
	return filepath.Join(r.Path(paths.AccessTokens), credential+".json")
}

// Control is the path of a proxy's control socket.
func (r Root) Control(p Proxy) string { return r.Path(paths.ProxyControl(string(p))) }
