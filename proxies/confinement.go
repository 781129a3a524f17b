package proxies

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"sbx/internal/control"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
)

// confinementControl checks the settings that systemd has loaded and the processes that run, and not the unit files. A
// drop-in for all services can weaken a unit whose file is unchanged, and sbx does not remove such a drop-in.
var confinementControl = control.Control{
	ID: "proxies.sandbox", Expected: "with every drop-in applied, systemd and the kernel confine each proxy and the keeper as their units say",
	Reason: "The proxies parse whatever a guest sends, and run on the host.",
	Remedy: "Find the drop-in with systemctl cat UNIT and remove it, then run systemctl daemon-reload and restart the unit.",
	Check: func(v *host.View) (result.Finding, error) {
		var problems []string
		for _, d := range daemons {
			loaded, err := host.UnitProperties.Get(v, d.service())
			if err != nil {
				return result.Finding{}, err
			}
			status, err := host.ServiceFile(v, d.service(), "status")
			if err != nil {
				return result.Finding{}, err
			}
			for _, problem := range slices.Concat(d.loadedProblems(loaded), d.processProblems(status)) {
				problems = append(problems, d.service()+" "+problem)
			}
		}
		return control.FailedIfAny(problems, "no privileges to gain, seccomp on, and the proxies not root"), nil
	},
}

// capabilities returns the mask of the capabilities that the daemon may have.
func (d daemon) capabilities() uint64 {
	if d.isProxy() {
		return 0
	}
	return 1 << unix.CAP_DAC_READ_SEARCH
}

// wantedProperties returns the daemon's sandbox settings as systemd reports them. The order of a property's values does
// not count.
func (d daemon) wantedProperties() host.Properties {
	// The unit does not set these properties, and any value in them would weaken it.
	want := host.Properties{
		"AmbientCapabilities": {"0"}, "SupplementaryGroups": nil, "ReadWritePaths": nil,
		"ExecCondition": nil, "ExecStartPre": nil, "ExecStartPost": nil, "ExecStop": nil, "ExecStopPost": nil,
	}
	for line := range strings.FieldsSeq(strings.ReplaceAll(sandbox+d.settings, " ", ",")) {
		switch name, value, _ := strings.Cut(line, "="); name {
		case "SystemCallFilter", "SystemCallErrorNumber", "IPAddressDeny":
			// systemd reports these in an expanded form that differs by version. loadedProblems checks the filter by
			// the calls that it allows.
		case "CapabilityBoundingSet":
			want[name] = []string{strconv.FormatUint(d.capabilities(), 10)}
		case "RestrictNamespaces":
			want[name] = []string{"0"} // the mask of those allowed
		case "UMask":
			mask, _ := strconv.ParseUint(value, 8, 32)
			want[name] = []string{strconv.FormatUint(mask, 10)}
		case "RestrictAddressFamilies":
			want[name] = strings.Split(strings.TrimSuffix("true,"+value, ",none"), ",") // true marks a list of those allowed
		case "TemporaryFileSystem":
			want[name] = strings.Split(value, ":")
		default:
			if value == "yes" && name != "ProtectHome" {
				value = "true"
			}
			want[name] = []string{value}
		}
	}
	return want
}

// forbiddenCalls are examples from the groups of system calls that the unit's filter leaves out.
var forbiddenCalls = []string{"bpf", "chroot", "init_module", "mount", "ptrace", "reboot", "setrlimit"}

func (d daemon) loadedProblems(loaded host.Properties) (problems []string) {
	want := d.wantedProperties()
	for _, name := range slices.Sorted(maps.Keys(want)) {
		if got := loaded[name]; !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want[name]))) {
			// Only the first word of a command is shown: the rest may hold a secret.
			if strings.HasPrefix(name, "Exec") {
				got = got[:1]
			}
			problems = append(problems, fmt.Sprintf("has %s=%v, not %v", name, got, want[name]))
		}
	}
	calls := loaded["SystemCallFilter"]
	if !slices.Contains(calls, "true") || slices.ContainsFunc(forbiddenCalls, func(call string) bool { return slices.Contains(calls, call) }) {
		problems = append(problems, "has a wider SystemCallFilter")
	}
	// For a dynamic user, systemd fills in the unit's own name.
	if user := strings.Join(loaded["User"], ""); d.isProxy() && user != "" && user+".service" != d.service() {
		problems = append(problems, "has User="+user)
	}
	for name, own := range map[string][]string{"BindPaths": d.writes, "BindReadOnlyPaths": d.reads} {
		for _, word := range loaded[name] {
			if strings.HasPrefix(word, "/") && !slices.Contains(own, word) {
				problems = append(problems, "has "+word+" in "+name)
			}
		}
	}
	if !slices.Equal(loaded["ExecStart"][:min(1, len(loaded["ExecStart"]))], []string{paths.Binary}) {
		problems = append(problems, "does not start "+paths.Binary)
	}
	slices.Sort(problems)
	return slices.Compact(problems)
}

// processProblems lists the privileges that the daemon's /proc status shows and that it should not have. It lists none
// for a daemon that is down, which the daemon's own control reports.
func (d daemon) processProblems(status string) (problems []string) {
	if status == "" {
		return nil
	}
	complain := func(field string) {
		problems = append(problems, fmt.Sprintf("runs with %s %s", field, strings.Join(strings.Fields(host.StatusField(status, field)), " ")))
	}
	for _, field := range []string{"Uid", "Gid", "Groups"} {
		if d.isProxy() && slices.Contains(strings.Fields(host.StatusField(status, field)), "0") {
			complain(field)
		}
	}
	for _, field := range []string{"CapPrm", "CapBnd"} { // each of the other sets lies within one of these
		if mask, err := strconv.ParseUint(host.StatusField(status, field), 16, 64); err != nil || mask&^d.capabilities() != 0 {
			complain(field)
		}
	}
	for _, want := range [][2]string{{"NoNewPrivs", "1"}, {"Seccomp", "2"}} {
		if host.StatusField(status, want[0]) != want[1] {
			complain(want[0])
		}
	}
	return problems
}
