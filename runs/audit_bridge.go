package runs

import (
	"slices"
	"strings"

	"sbx/internal/control"
	"sbx/internal/docker"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/runs/record"
)

// bridgeControls belong to the launcher because only it knows which containers are its own.
func bridgeControls() []control.Control {
	return []control.Control{
		{ID: "network.strangers", Expected: "no container on the bridge, or in the network of one that is, but those of open runs",
			Reason: "A container that sbx did not start has no port filter, no microVM and no time limit.",
			Remedy: "Remove each with docker rm -f NAME, or take it off with docker network disconnect " + paths.DockerNetwork + " NAME.", Check: checkStrangers},
		{ID: "docker.privileges", Expected: "no container on the bridge has privileges, host mounts, devices, host namespaces, Kata annotations or a second network",
			Reason: "Each of these is a way from the sandbox's network to the host, or beyond it.",
			Remedy: "Remove each with docker rm -f NAME.", Check: checkPrivileges},
	}
}

// OnBridge lists the containers that are up on the sandbox's network, by themselves or through another.
func OnBridge(v *host.View) ([]docker.Listed, error) {
	all, err := docker.Inventory.Get(v)
	return slices.DeleteFunc(slices.Clone(all), func(c docker.Listed) bool { return !c.Up || !reachesBridge(c, all) }), err
}

func reachesBridge(c docker.Listed, all []docker.Listed) bool {
	for range all { // no chain is longer, unless it is a loop
		if slices.Contains(c.Networks, paths.DockerNetwork) {
			return true
		}
		next := slices.IndexFunc(all, func(other docker.Listed) bool {
			return c.Joins != "" && (other.Name == c.Joins || strings.HasPrefix(other.ID, c.Joins))
		})
		if next < 0 {
			break
		}
		c = all[next]
	}
	return false
}

func checkStrangers(v *host.View) (result.Finding, error) {
	attached, err := OnBridge(v)
	var strangers []string
	for _, c := range attached {
		owner, err := record.Claims.Get(v, c.ID)
		if err != nil {
			return result.Finding{}, err
		}
		if owner.Held() {
			continue
		}
		if now, err := docker.ListedNow.Get(v, c.ID); err != nil {
			return result.Finding{}, err
		} else if now.Up {
			strangers = append(strangers, c.Name)
		}
	}
	return control.FailedIfAny(strangers, "none"), err
}

func checkPrivileges(v *host.View) (result.Finding, error) {
	attached, err := OnBridge(v)
	var problems []string
	for _, c := range attached {
		owner, err := record.Claims.Get(v, c.ID)
		if err != nil {
			return result.Finding{}, err
		}
		if owner.State == record.Ending || owner.State == record.Ended {
			continue // Docker does not answer for a container while it waits for it to die
		}
		given, err := docker.PrivilegesOf.Get(v, c.ID)
		if err != nil {
			return result.Finding{}, err
		}
		excess := slices.Clone(given.Outer)
		// The escape test's guests get all that a broken guest kernel would give.
		if !owner.Spec.Probe || !record.IsGuest(c) {
			excess = append(excess, given.Inner...)
		}
		if len(c.Networks) > 1 {
			excess = append(excess, "the networks "+strings.Join(c.Networks, " and "))
		}
		if len(excess) > 0 {
			problems = append(problems, c.Name+" has "+strings.Join(excess, ", "))
		}
	}
	return control.FailedIfAny(problems, "none of "+result.Count(len(attached), "container")), err
}
