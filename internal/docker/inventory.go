//go:build linux

package docker

import (
	"context"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"sbx/internal/host"
)

// Listed is a container in any state. Listing takes no container's lock, so a guest that is booting or frozen does not hold it up.
type Listed struct {
	Container
	Up    bool   // running or paused
	Joins string // the container whose network namespace it shares, by id or name
}

// Inventory lists every container.
var Inventory = daemonFact(inventory)

// Relisted looks afresh for the container whose id starts with the key, to tell one that has just gone from one that stays.
// Its ID is empty if there is none.
var Relisted = host.NewKeyed(func(v *host.View, id string) (Listed, error) {
	all, err := inventory(v.Context())
	if i := slices.IndexFunc(all, func(c Listed) bool { return strings.HasPrefix(c.ID, id) }); i >= 0 {
		return all[i], err
	}
	return Listed{}, err
})

func inventory(ctx context.Context) ([]Listed, error) {
	answer, err := api().ContainerList(ctx, client.ContainerListOptions{All: true})
	all := make([]Listed, len(answer.Items))
	for i, item := range answer.Items {
		all[i] = Listed{
			Container: containerOf(item),
			Up:        item.State == container.StateRunning || item.State == container.StatePaused,
			Joins:     container.NetworkMode(item.HostConfig.NetworkMode).ConnectedContainer(),
		}
	}
	return all, err
}

// RuncVersion is that of the runc which Docker starts, or "" if Docker does not say.
var RuncVersion = daemonFact(func(ctx context.Context) (string, error) {
	answer, err := api().ServerVersion(ctx, client.ServerVersionOptions{})
	for _, component := range answer.Components {
		if component.Name == "runc" {
			return component.Version, err
		}
	}
	return "", err
})
