package hostcheck

import (
	"fmt"

	"sbx/internal/config"
	"sbx/internal/control"
	"sbx/internal/docker"
	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/modules"
)

// needrestartRule stops needrestart from restarting the daemons and sbx's units.
// Without it, an apply that replaces the sbx binary would get every live run's unit restarted.
const needrestartRule = modules.Header + `$nrconf{override_rc}{qr(^(docker|containerd)\.|^sbx-)} = 0;
`

const unattendedRule = modules.Header + `Unattended-Upgrade::Package-Blacklist { "docker[.]io$"; "docker-ce$"; "containerd$"; "containerd[.]io$"; };
`

// updateRules returns the rules for needrestart and unattended-upgrades. They are written on any host with apt, because either tool may be installed later.
func updateRules() []engine.Resource {
	ifApt := func(id string, file modules.File) engine.Resource {
		return engine.Resource{ID: id, Stage: engine.Base, Plan: func(v *host.View) (*engine.Change, error) {
			if hasApt, err := modules.HasApt(v); !hasApt {
				return nil, err
			}
			return file.Plan(v)
		}}
	}
	return []engine.Resource{
		ifApt("updates.needrestart", modules.File{Path: paths.NeedrestartRule, Content: needrestartRule}),
		ifApt("updates.unattended", modules.File{Path: paths.UnattendedRule, Content: unattendedRule}),
	}
}

func pins(pinned config.Docker) []engine.Resource {
	daemon := modules.Pin{Setting: "docker.version", Packages: []string{dockerTool.Package, "docker-ce"}, Version: pinned.Version, Restarts: modules.DockerConfig.Restarts}.Resource()
	if pinned.Version != "" && config.CompareVersions(pinned.Version, docker.MinVersion) < 0 {
		daemon.Plan = func(*host.View) (*engine.Change, error) {
			return nil, fmt.Errorf("docker.version is %s, and sbx needs %s or later", pinned.Version, docker.MinVersion)
		}
	}
	return []engine.Resource{
		modules.Pin{Setting: "docker.containerd", Packages: []string{"containerd", "containerd.io"}, Version: pinned.Containerd, Restarts: modules.ContainerdConfig.Restarts}.Resource(),
		daemon,
	}
}

func updatesControl(resources []engine.Resource) control.Control {
	return control.Control{
		ID: "docker.updates", Expected: "pinned packages are held at their versions, and nothing upgrades or restarts the daemons unattended",
		Reason: "A restart of Docker ends every live run, and an upgrade puts unverified code under the next.",
		Remedy: control.RemedyApply, Check: control.Converged("each upgrade is left to the operator", resources...),
	}
}
