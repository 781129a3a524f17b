//go:build linux

package docker

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"sbx/internal/host"
)

// Listed is a container in any state, as Docker's list shows it. Listing takes no container's lock, so a booting or frozen guest cannot block it.
type Listed struct {
	Container
	Up    bool   // running or paused
	Joins string // the container whose network namespace it shares, by id or name
}

// Inventory lists every container.
var Inventory = daemonFact(inventory)

// ListedNow lists the containers again, and returns the one whose id starts with the key. Its ID is empty if there is none.
// It tells a container that has just been removed from one that is still there.
var ListedNow = host.NewKeyed(func(v *host.View, id string) (Listed, error) {
	all, err := inventory(v.Context())
	if i := slices.IndexFunc(all, func(c Listed) bool { return strings.HasPrefix(c.ID, id) }); i >= 0 {
		return all[i], err
	}
	return Listed{}, err
})

func inventory(ctx context.Context) ([]Listed, error) {
	response, err := api().ContainerList(ctx, client.ContainerListOptions{All: true})
	all := make([]Listed, len(response.Items))
	for i, item := range response.Items {
		all[i] = listedOf(item)
	}
	return all, err
}

func listedOf(item container.Summary) Listed {
	return Listed{
		Container: containerOf(item),
		Up:        item.State == container.StateRunning || item.State == container.StatePaused,
		Joins:     container.NetworkMode(item.HostConfig.NetworkMode).ConnectedContainer(),
	}
}

// Container is an entry in Docker's list of containers.
type Container struct {
	ID       string
	Name     string
	Labels   map[string]string
	Networks []string
}

// Running lists the containers that are up, paused ones included.
var Running = daemonFact(func(ctx context.Context) ([]Container, error) {
	return list(ctx, client.ContainerListOptions{})
})

// ContainersOfRun lists a run's containers, whether they are up or not.
func ContainersOfRun(ctx context.Context, run string) ([]Container, error) {
	return list(ctx, client.ContainerListOptions{All: true, Filters: client.Filters{}.Add("label", RunLabel+"="+run)})
}

func list(ctx context.Context, options client.ContainerListOptions) ([]Container, error) {
	response, err := api().ContainerList(ctx, options)
	containers := make([]Container, len(response.Items))
	for i, item := range response.Items {
		containers[i] = containerOf(item)
	}
	return containers, err
}

func containerOf(item container.Summary) Container {
	c := Container{ID: item.ID, Name: strings.TrimPrefix(strings.Join(item.Names, ","), "/"), Labels: item.Labels}
	if item.NetworkSettings != nil {
		c.Networks = slices.Sorted(maps.Keys(item.NetworkSettings.Networks))
	}
	return c
}

// ForeignNames names the containers that sbx did not start.
func ForeignNames(containers []Container) []string {
	var names []string
	for _, c := range containers {
		if c.Labels[RunLabel] == "" {
			names = append(names, c.Name)
		}
	}
	return names
}
