package hostcheck

import (
	"encoding/json"
	"net/netip"
	"slices"
	"strings"

	"sbx/internal/control"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/modules"
)

// checkTCP fails if a daemon's API is on TCP. It only warns of any other listener, which may be a published port or metrics.
func checkTCP(v *host.View) (result.Finding, error) {
	apis, err := configuredOnTCP(v)
	if err != nil {
		return result.Finding{}, err
	}
	var others []string
	for _, service := range []string{paths.DockerUnit, paths.ContainerdUnit} {
		sockets, err := socketUnitsOnTCP(v, service)
		if err != nil {
			return result.Finding{}, err
		}
		apis = append(apis, sockets...)
		listeners, err := liveListeners(v, service)
		if err != nil {
			return result.Finding{}, err
		}
		for _, address := range listeners {
			problem := service + " listens on " + address.String()
			if address.Port() == 2375 || address.Port() == 2376 {
				apis = append(apis, problem)
			} else {
				others = append(others, problem)
			}
		}
	}
	return control.Graded(apis, others, "only on Unix sockets"), nil
}

func configuredOnTCP(v *host.View) ([]string, error) {
	settings, err := modules.DockerConfig.Read(v)
	if err != nil {
		return nil, err
	}
	unit, err := host.UnitProperties.Get(v, paths.DockerUnit)
	if err != nil {
		return nil, err
	}
	commandLine, err := host.ServiceFile(v, paths.DockerUnit, "cmdline")
	if err != nil {
		return nil, err
	}
	var hosts, problems []string
	_ = json.Unmarshal([]byte(settings.Get("hosts")), &hosts) // Docker refuses anything but a list
	report := func(where string, addresses []string) {
		for _, address := range addresses {
			if mayBeTCP(address) {
				problems = append(problems, where+" names "+address)
			}
		}
	}
	report(paths.DockerConfig, hosts)
	report(paths.DockerUnit, hostFlags(unit["ExecStart"]))
	report("the running Docker's command line", hostFlags(host.SplitNUL(commandLine)))

	containerd, err := modules.ContainerdConfig.Read(v)
	for _, file := range append([]modules.Import{{Path: paths.ContainerdConfig, Document: containerd}}, containerd.Imports...) {
		for _, address := range []string{file.Get("grpc", "tcp_address"), file.Get("plugins", "io.containerd.server.v1.grpc-tcp", "address")} {
			report(file.Path, []string{strings.Trim(address, `"`)})
		}
	}
	return problems, err
}

// mayBeTCP reports whether a daemon's address is anything but a local socket. An address with no scheme means TCP.
// An unexpanded variable does not count, because the running daemon's command line shows its value.
func mayBeTCP(address string) bool {
	scheme, _, _ := strings.Cut(address, "://")
	return !slices.Contains([]string{"", "unix", "fd"}, scheme) && address[0] != '$'
}

// hostFlags gives the value of each -H and --host, however it is spelled.
func hostFlags(args []string) []string {
	var values []string
	for i, arg := range args {
		if i > 0 && (args[i-1] == "-H" || args[i-1] == "--host") {
			values = append(values, arg)
		} else if value, found := strings.CutPrefix(arg, "--host="); found {
			values = append(values, value)
		} else if value, found := strings.CutPrefix(arg, "-H"); found && value != "" {
			values = append(values, strings.TrimPrefix(value, "="))
		}
	}
	return values
}

func socketUnitsOnTCP(v *host.View, service string) ([]string, error) {
	unit, err := host.Units.Get(v, service)
	if err != nil {
		return nil, err
	}
	var problems []string
	for _, trigger := range unit.TriggeredBy {
		if !strings.HasSuffix(trigger, ".socket") {
			continue
		}
		socket, err := host.UnitProperties.Get(v, trigger)
		if err != nil {
			return nil, err
		}
		for kindAndAddress := range slices.Chunk(socket["Listen"], 2) {
			if address := kindAndAddress[len(kindAndAddress)-1]; !strings.HasPrefix(address, "/") {
				problems = append(problems, trigger+" listens on "+address)
			}
		}
	}
	return problems, nil
}

func liveListeners(v *host.View, service string) ([]netip.AddrPort, error) {
	pid, err := host.MainPIDs.Get(v, service)
	if err != nil || pid == 0 {
		return nil, err
	}
	listeners, err := host.Listeners.Get(v, pid)
	// As distributions ship it, containerd has one listener on loopback, for the streams of its CRI plugin.
	if service == paths.ContainerdUnit && len(listeners) == 1 && listeners[0].Addr().IsLoopback() {
		return nil, err
	}
	return listeners, err
}
