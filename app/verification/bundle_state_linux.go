package verification

import (
	"encoding/json"
	"slices"
	"strings"

	"sbx/devmapper"
	"sbx/internal/config"
	"sbx/internal/docker"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/kata"
	"sbx/modules"
	"sbx/network"
	"sbx/proxies"
	"sbx/runs"
)

// reading is one part of a bundle, or why it is missing.
type reading[T any] struct {
	Value      T      `json:"value,omitzero"`
	Unreadable string `json:"unreadable,omitempty"`
}

func readingOf[T any](value T, err error) reading[T] {
	if err != nil {
		return reading[T]{Unreadable: err.Error()}
	}
	return reading[T]{Value: value}
}

// shownSettings lists, for each file, the keys whose values go into a bundle. A key that nobody thought of stays out.
var shownSettings = map[*modules.ForeignFile][]string{
	modules.DockerConfig: strings.Fields(`hosts tls tlsverify group data-root exec-root storage-driver default-runtime runtimeType path ConfigPath
		containerd containerd-snapshotter embedded-containerd time-namespaces exec-opts live-restore userns-remap no-new-privileges seccomp-profile
		icc iptables ip6tables ip-forward ipv6 firewall-backend userland-proxy authorization-plugins insecure-registries debug log-driver`),
	modules.ContainerdConfig: strings.Fields(`version imports disabled_plugins required_plugins root state address tcp_address uid gid
		pool_name root_path base_image_size discard_blocks fs_type runtime_type`),
	kata.ConfigFile: strings.Fields(`path jailer_path kernel image initrd kernel_params default_vcpus default_memory enable_annotations
		valid_hypervisor_paths valid_jailer_paths valid_entropy_sources enable_debug guest_hook_path disable_selinux enable_template
		debug_console_enabled enable_tracing kernel_modules disable_guest_seccomp sandbox_cgroup_only static_sandbox_resource_mgmt
		internetworking_model disable_new_netns enable_pprof experimental dan_conf rx_rate_limiter_max_rate tx_rate_limiter_max_rate`),
}

// openTables are the tables that are looked into, with all that lies below them. Any other is withheld whole, since its keys are anyone's choice.
var openTables = strings.Fields(`features runtimes grpc debug hypervisor agent runtime factory plugins/devmapper plugins/io.containerd.snapshotter.v1.devmapper`)

const withheld = `"(withheld)"`

type settings map[string]json.RawMessage

func bundledSettings(v *host.View) map[string]reading[settings] {
	files := map[string]reading[settings]{}
	for file, shown := range shownSettings {
		doc, err := file.Read(v)
		if err != nil {
			files[file.Path] = reading[settings]{Unreadable: "it cannot be read or parsed"} // a parser's error may quote the file
			continue
		}
		found := settings{}
		found.collect(doc, shown, nil)
		files[file.Path] = reading[settings]{Value: found}
	}
	return files
}

func (s settings) collect(doc modules.Document, shown, table []string) {
	for _, name := range doc.Keys(table...) {
		key := append(slices.Clone(table), name)
		path, value := strings.Join(key, "/"), doc.Get(key...)
		isTable := strings.HasPrefix(value, "{")
		switch {
		case isTable && slices.ContainsFunc(openTables, func(open string) bool {
			return strings.HasPrefix(path+"/", open+"/") || strings.HasPrefix(open, path+"/")
		}):
			s.collect(doc, shown, key)
		case !isTable && slices.Contains(shown, name) && json.Valid([]byte(value)):
			s[path] = json.RawMessage(value)
		default:
			s[path] = json.RawMessage(withheld)
		}
	}
}

// shownProperties leaves out a unit's environment, commands and credentials.
var shownProperties = strings.Fields(`User DynamicUser NoNewPrivileges CapabilityBoundingSet AmbientCapabilities ProtectSystem ProtectHome
	PrivateDevices PrivateNetwork RestrictAddressFamilies RestrictNamespaces ReadWritePaths BindPaths BindReadOnlyPaths TemporaryFileSystem`)

type bundledUnit struct {
	State    reading[host.Unit]       `json:"state"`
	Settings reading[host.Properties] `json:"settings"`
}

// bundledContainer has no labels, environment or command.
type bundledContainer struct {
	Name       string                     `json:"name"`
	Run        string                     `json:"run"`
	Networks   []string                   `json:"networks"`
	Joins      string                     `json:"joins"`
	Privileges reading[docker.Privileges] `json:"privileges"`
}

type liveState struct {
	Docker     reading[docker.Daemon]          `json:"docker"`
	Containerd reading[docker.ContainerdState] `json:"containerd"`
	Containers reading[[]bundledContainer]     `json:"containers_on_bridge"`
	Interfaces reading[network.Links]          `json:"interfaces"`
	Firewall   reading[map[string][]string]    `json:"firewall"`
	Pool       reading[devmapper.Usage]        `json:"pool"`
	Scopes     reading[map[string][]string]    `json:"loaded_scopes"`
	Units      map[string]bundledUnit          `json:"units"`
}

func bundledState(v *host.View, cfg config.Config) liveState {
	proxy, err := proxies.Status(v, cfg)
	state := liveState{
		Docker: readingOf(docker.Info.Get(v)), Containerd: readingOf(docker.Containerd.Get(v)), Containers: readingOf(bundledContainers(v)),
		Interfaces: readingOf(network.HostLinks.Get(v)), Firewall: readingOf(network.LiveFirewall(v)), Pool: readingOf(devmapper.ReadUsage(v)),
		Scopes: readingOf(proxy.Scopes, err), Units: map[string]bundledUnit{},
	}
	for _, name := range append(proxies.Services(), paths.DockerUnit, paths.ContainerdUnit) {
		all, err := host.UnitProperties.Get(v, name)
		shown := host.Properties{}
		for _, property := range shownProperties {
			shown[property] = all[property]
		}
		state.Units[name] = bundledUnit{readingOf(host.Units.Get(v, name)), readingOf(shown, err)}
	}
	return state
}

func bundledContainers(v *host.View) ([]bundledContainer, error) {
	attached, err := runs.OnBridge(v)
	containers := make([]bundledContainer, len(attached))
	for i, c := range attached {
		containers[i] = bundledContainer{c.Name, c.Labels[docker.RunLabel], c.Networks, c.Joins, readingOf(docker.PrivilegesOf.Get(v, c.ID))}
	}
	return containers, err
}
