//go:build linux

// Package docker is the one place that talks to Docker and containerd.
package docker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/moby/moby/api/types/system"
	"github.com/moby/moby/client"

	"sbx/internal/host"
	"sbx/internal/paths"
)

// MinVersion is the oldest Docker with a containerd store that keeps DNS inside an internal network.
const MinVersion = "26.0.0"

// A fact's error wraps one of these if there is no daemon to ask.
var (
	ErrNotInstalled = errors.New("not installed")
	ErrDown         = errors.New("not running")
)

// api returns the client of this host's Docker. It ignores DOCKER_HOST and related variables, because sbx manages no other daemon.
var api = sync.OnceValue(func() *client.Client {
	c, err := client.New(client.WithHost("unix://" + paths.DockerSocket))
	if err != nil {
		panic(err) // only a malformed address fails, and this one is a constant
	}
	return c
})

// requireUp returns ErrNotInstalled or ErrDown unless the unit is active. Call it before a read, because connecting would start a socket-activated daemon.
func requireUp(v *host.View, name string) error {
	unit, err := host.Units.Get(v, name)
	switch {
	case err != nil:
		return err
	case unit.LoadState == "not-found":
		return fmt.Errorf("%s is %w", name, ErrNotInstalled)
	case !unit.Active():
		return fmt.Errorf("%s is %w", name, ErrDown)
	}
	return nil
}

// daemonFact declares a fact that is read from Docker, and only if Docker is running.
func daemonFact[T any](read func(context.Context) (T, error)) host.Fact[T] {
	return host.NewFact(func(v *host.View) (value T, err error) {
		if err := requireUp(v, paths.DockerUnit); err != nil {
			return value, err
		}
		if value, err = read(v.Context()); err != nil {
			return value, fmt.Errorf("ask Docker: %w", err)
		}
		return value, nil
	})
}

// Daemon is how the running Docker is set up.
type Daemon struct {
	Version          string
	Driver           string
	ContainerdStore  bool
	CgroupDriver     string
	Runtimes         []string
	Root             string
	Rootless         bool   // or remapping users
	ContainerdSocket string // reported from Docker 27 on
	LiveRestore      bool
	Images           int
	Containers       int
}

// Info describes the running daemon.
var Info = daemonFact(func(ctx context.Context) (Daemon, error) {
	response, err := api().Info(ctx, client.InfoOptions{})
	return daemonOf(response.Info), err
})

func daemonOf(info system.Info) Daemon {
	daemon := Daemon{
		Version: info.ServerVersion, Driver: info.Driver, CgroupDriver: info.CgroupDriver, Root: info.DockerRootDir,
		Runtimes: slices.Sorted(maps.Keys(info.Runtimes)), Images: info.Images, Containers: info.Containers, LiveRestore: info.LiveRestoreEnabled,
		ContainerdStore: slices.Contains(info.DriverStatus, [2]string{"driver-type", "io.containerd.snapshotter.v1"}),
		Rootless: slices.ContainsFunc(info.SecurityOptions, func(option string) bool {
			return strings.Contains(option, "name=rootless") || strings.Contains(option, "name=userns")
		}),
	}
	if info.Containerd != nil {
		daemon.ContainerdSocket = info.Containerd.Address
	}
	return daemon
}

// RuncVersion is the version of the runc that Docker uses, or "" if Docker does not say.
var RuncVersion = daemonFact(func(ctx context.Context) (string, error) {
	response, err := api().ServerVersion(ctx, client.ServerVersionOptions{})
	for _, component := range response.Components {
		if component.Name == "runc" {
			return component.Version, err
		}
	}
	return "", err
})
