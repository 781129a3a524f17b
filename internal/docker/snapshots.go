//go:build linux

package docker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	namespaces "github.com/containerd/containerd/api/services/namespaces/v1"
	snapshots "github.com/containerd/containerd/api/services/snapshots/v1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

// ForgetSnapshots has containerd drop all that it has unpacked with one snapshotter. The images stay, and are unpacked again on use.
// A record that outlived its pool would make each later use of that layer fail.
func ForgetSnapshots(ctx context.Context, snapshotter string) error {
	conn, err := dialContainerd()
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	all, err := namespaces.NewNamespacesClient(conn).List(ctx, &namespaces.ListNamespacesRequest{})
	for _, namespace := range all.GetNamespaces() {
		within := metadata.AppendToOutgoingContext(ctx, "containerd-namespace", namespace.GetName())
		err = errors.Join(err, forgetSnapshots(within, snapshots.NewSnapshotsClient(conn), snapshotter))
	}
	if err != nil {
		return fmt.Errorf("remove containerd's %s snapshots: %w", snapshotter, err)
	}
	return nil
}

func forgetSnapshots(ctx context.Context, service snapshots.SnapshotsClient, snapshotter string) error {
	stream, err := service.List(ctx, &snapshots.ListSnapshotsRequest{Snapshotter: snapshotter})
	if err != nil {
		return err
	}
	var names []string
	parents := map[string]string{}
	for {
		page, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		for _, info := range page.GetInfo() {
			names, parents[info.GetName()] = append(names, info.GetName()), info.GetParent()
		}
	}
	depth := func(name string) (n int) {
		for ; name != ""; name = parents[name] {
			n++
		}
		return n
	}
	slices.SortFunc(names, func(a, b string) int { return depth(b) - depth(a) }) // children first
	for _, name := range names {
		if _, err := service.Remove(ctx, &snapshots.RemoveSnapshotRequest{Snapshotter: snapshotter, Key: name}); err != nil && status.Code(err) != codes.NotFound {
			return err
		}
	}
	return nil
}
