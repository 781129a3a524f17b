//go:build linux

package docker

import (
	"context"
	"fmt"

	introspection "github.com/containerd/containerd/api/services/introspection/v1"
	version "github.com/containerd/containerd/api/services/version/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/emptypb"

	"sbx/internal/host"
	"sbx/internal/paths"
)

// ContainerdState is how the running containerd is set up.
type ContainerdState struct {
	Version string
	// DevmapperError says why the devmapper snapshotter is not loaded. It is empty if it is.
	DevmapperError string
}

func dialContainerd() (*grpc.ClientConn, error) {
	return grpc.NewClient("unix://"+paths.ContainerdSocket, grpc.WithTransportCredentials(insecure.NewCredentials()))
}

const dockerNamespace = "moby"

func inNamespace(ctx context.Context, name string) context.Context {
	return metadata.AppendToOutgoingContext(ctx, "containerd-namespace", name)
}

// withContainerd connects for the length of one call, in Docker's namespace.
func withContainerd(ctx context.Context, do func(context.Context, *grpc.ClientConn) error) error {
	conn, err := dialContainerd()
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	return do(inNamespace(ctx, dockerNamespace), conn)
}

// Containerd describes the system's containerd.
var Containerd = host.NewFact(func(v *host.View) (ContainerdState, error) {
	if err := requireUp(v, paths.ContainerdUnit); err != nil {
		return ContainerdState{}, err
	}
	conn, err := dialContainerd()
	if err != nil {
		return ContainerdState{}, err
	}
	defer func() { _ = conn.Close() }()
	release, err := version.NewVersionClient(conn).Version(v.Context(), &emptypb.Empty{})
	if err != nil {
		return ContainerdState{}, fmt.Errorf("ask containerd: %w", err)
	}
	plugins, err := introspection.NewIntrospectionClient(conn).Plugins(v.Context(),
		&introspection.PluginsRequest{Filters: []string{`type=="io.containerd.snapshotter.v1",id=="devmapper"`}})
	if err != nil {
		return ContainerdState{}, fmt.Errorf("ask containerd: %w", err)
	}
	state := ContainerdState{release.GetVersion(), "disabled, or not built into this containerd"}
	for _, plugin := range plugins.GetPlugins() {
		state.DevmapperError = plugin.GetInitErr().GetMessage()
	}
	return state, nil
})
