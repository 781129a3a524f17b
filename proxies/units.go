package proxies

import (
	"fmt"
	"net/netip"
	"path"

	"sbx/internal/config"
	"sbx/internal/paths"
	"sbx/modules"
	"sbx/proxies/store"
)

// daemon is a socket unit and the service behind it.
type daemon struct {
	name        string
	description string
	port        uint16   // at the gate; 0 for the keeper
	reads       []string // the folders under paths.State that a proxy sees
	writes      []string
	runtimeDir  string // a folder in /run that is the daemon's alone, and outlasts its restarts
	settings    string // for the Service section
}

var (
	egressDaemon = daemon{
		name: string(store.Egress), description: "sbx egress proxy", port: config.EgressPort,
		reads: []string{paths.ProxyPolicyDir}, writes: []string{paths.ProxyLogs(string(store.Egress))},
		// AF_NETLINK is how it learns the host's own addresses.
		settings: proxySandbox + "RestrictAddressFamilies=AF_INET AF_INET6 AF_NETLINK\n",
	}
	credentialDaemon = daemon{
		name: string(store.Credential), description: "sbx credential proxy", port: config.CredentialPort,
		reads: []string{paths.ProxyPolicyDir, paths.KeeperDir}, writes: []string{paths.ProxyLogs(string(store.Credential))},
		runtimeDir: paths.AccessTokens,
		settings:   proxySandbox + "RestrictAddressFamilies=AF_INET AF_INET6 AF_UNIX\n",
	}
	keeperDaemon = daemon{name: "keeper", description: "sbx keeper of model credentials", settings: keeperSandbox}

	daemons = []daemon{keeperDaemon, credentialDaemon, egressDaemon}
)

// sandbox is the confinement that all three services share.
const sandbox = `NoNewPrivileges=yes
ProtectSystem=strict
PrivateTmp=yes
PrivateDevices=yes
ProtectClock=yes
ProtectControlGroups=yes
ProtectHostname=yes
ProtectKernelLogs=yes
ProtectKernelModules=yes
ProtectKernelTunables=yes
ProtectProc=invisible
ProcSubset=pid
LockPersonality=yes
MemoryDenyWriteExecute=yes
RestrictNamespaces=yes
RestrictRealtime=yes
RestrictSUIDSGID=yes
SystemCallArchitectures=native
SystemCallFilter=@system-service
SystemCallFilter=~@privileged @resources
SystemCallErrorNumber=EPERM
UMask=0077
LimitCORE=0
`

// proxySandbox hides sbx's state behind an empty folder. A proxy's own folders are mounted into that folder.
const proxySandbox = `DynamicUser=yes
CapabilityBoundingSet=
ProtectHome=yes
TemporaryFileSystem=` + paths.State + `:ro
`

// keeperSandbox runs the keeper as root with no network. It can read any file, because any user may own a token file.
const keeperSandbox = `CapabilityBoundingSet=CAP_DAC_READ_SEARCH
ProtectHome=read-only
PrivateNetwork=yes
IPAddressDeny=any
RestrictAddressFamilies=none
`

func (d daemon) command() string    { return "serve-" + d.name }
func (d daemon) socket() string     { return "sbx-" + d.name + ".socket" }
func (d daemon) service() string    { return "sbx-" + d.name + ".service" }
func (d daemon) isProxy() bool      { return d.port != 0 }
func (d daemon) proxy() store.Proxy { return store.Proxy(d.name) }

// localSocket is the path on which the daemon answers the host.
func (d daemon) localSocket() string {
	if d.isProxy() {
		return paths.ProxyControl(d.name)
	}
	return paths.KeeperSocket
}

func (d daemon) address(cfg config.Config) netip.AddrPort {
	return netip.AddrPortFrom(cfg.Network.Gate(), d.port)
}

var atBoot = []string{"multi-user.target"}

func (d daemon) socketUnit(cfg config.Config) modules.Unit {
	content := "[Unit]\nDescription=Socket of the " + d.description + "\n"
	if d.isProxy() {
		content += fmt.Sprintf(`# A socket comes before sockets.target by default, and the gate comes after Docker.
DefaultDependencies=no
Requires=%[1]s
After=%[1]s
Conflicts=shutdown.target
Before=shutdown.target

[Socket]
NetworkNamespacePath=%s
FreeBind=yes
ListenStream=%s
SocketMode=0600
`, paths.NetworkUnit, paths.GateNamespace, d.address(cfg))
	} else {
		content += "\n[Socket]\n# Only root can enter " + paths.ProxyState + ". The credential proxy gets here by a bind mount.\nSocketMode=0666\n"
	}
	return modules.Unit{Name: d.socket(), Content: content + "ListenStream=" + d.localSocket() + "\n", WantedBy: atBoot}
}

func (d daemon) serviceUnit() modules.Unit {
	content := fmt.Sprintf(`[Unit]
Description=%s
Requires=%[2]s
After=%[2]s
# Giving up would leave every live run without this daemon.
StartLimitIntervalSec=0

[Service]
Type=exec
ExecStart=%s internal %s
Restart=always
RestartSec=1
`, d.description, d.socket(), paths.Binary, d.command()) + sandbox + d.settings
	for _, folder := range d.reads {
		content += "BindReadOnlyPaths=" + folder + "\n"
	}
	for _, folder := range d.writes {
		content += "BindPaths=" + folder + "\n"
	}
	if d.runtimeDir != "" {
		content += "RuntimeDirectory=" + path.Base(d.runtimeDir) + "\nRuntimeDirectoryMode=0700\nRuntimeDirectoryPreserve=restart\n"
	}
	return modules.Unit{Name: d.service(), Content: content, WantedBy: atBoot}
}

// Services names the units of the proxies and the keeper.
func Services() []string {
	var names []string
	for _, d := range daemons {
		names = append(names, d.service())
	}
	return names
}
