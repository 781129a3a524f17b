//go:build linux

package docker

import (
	"context"
	"time"

	version "github.com/containerd/containerd/api/services/version/v1"
	"github.com/moby/moby/client"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"

	"sbx/internal/host"
	"sbx/internal/paths"
)

// pingTimeout limits a ping, which would otherwise hang on an activated socket whose daemon has not started yet.
const pingTimeout = 2 * time.Second

// Responds reports whether the daemon of Docker's or containerd's unit answers on its socket.
var Responds = host.NewKeyed(func(v *host.View, unit string) (bool, error) {
	if err := requireUp(v, unit); err != nil {
		return false, err
	}
	ctx, cancel := context.WithTimeout(v.Context(), pingTimeout)
	defer cancel()
	if unit == paths.DockerUnit {
		_, err := api().Ping(ctx, client.PingOptions{})
		return err == nil, nil
	}
	err := withContainerd(ctx, func(ctx context.Context, conn *grpc.ClientConn) error {
		_, err := version.NewVersionClient(conn).Version(ctx, &emptypb.Empty{})
		return err
	})
	return err == nil, nil
})
