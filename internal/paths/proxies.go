package paths

// The proxies. ProxyState is root's alone. What lies in it is open to all, and
// each unit sees its own part through a bind mount, so no fixed user is needed.
const (
	ProxyState     = State + "/proxies"
	ProxyPolicyDir = ProxyState + "/policy"
	ProxyPolicy    = ProxyPolicyDir + "/policy.json"
	AppliedPolicy  = ProxyState + "/applied-policy.json" // what a new policy is compared with, whatever became of ProxyPolicy
	KeeperDir      = ProxyState + "/keeper"
	KeeperSocket   = KeeperDir + "/socket"
	Secrets        = State + "/credentials"

	ProxyRuntime = Runtime + "/proxies"
	Grants       = ProxyRuntime + "/grants"

	// AccessTokens is the credential proxy's own. systemd makes it, and keeps it through a restart.
	AccessTokens = "/run/sbx-credential"
)

// ProxyLogs is the folder that holds one proxy's logs of live runs.
func ProxyLogs(proxy string) string { return ProxyState + "/" + proxy }

// ProxyControl is the socket on which root talks to one proxy.
func ProxyControl(proxy string) string { return ProxyRuntime + "/" + proxy + ".sock" }
