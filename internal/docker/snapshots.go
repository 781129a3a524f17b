//go:build linux

package docker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	content "github.com/containerd/containerd/api/services/content/v1"
	leases "github.com/containerd/containerd/api/services/leases/v1"
	namespaces "github.com/containerd/containerd/api/services/namespaces/v1"
	"github.com/moby/moby/client"
	"google.golang.org/protobuf/types/known/fieldmaskpb"
)

// PruneBuildCache removes all of BuildKit's cache from Docker's current store.
// The cache's records are in Docker's data-root, and a record that outlived its pool would fail every later build that matches it.
func PruneBuildCache(ctx context.Context) error {
	if _, err := api().BuildCachePrune(ctx, client.BuildCachePruneOptions{All: true}); err != nil {
		return fmt.Errorf("prune Docker's build cache: %w", err)
	}
	return nil
}

// ForgetSnapshots makes containerd drop its records of everything that it has unpacked with one snapshotter, which need not be loaded.
// The images stay, and are unpacked again on use. A record that outlived its pool would make every later use of that layer fail.
//
// It removes the references to the snapshots and lets the garbage collector take them, because containerd refuses
// to remove a snapshot whose child was ever collected.
func ForgetSnapshots(ctx context.Context, snapshotter string) error {
	conn, err := dialContainerd()
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	all, err := namespaces.NewNamespacesClient(conn).List(ctx, &namespaces.ListNamespacesRequest{})
	for _, namespace := range all.GetNamespaces() {
		namespaceCtx := inNamespace(ctx, namespace.GetName())
		labelsErr := removeSnapshotLabels(namespaceCtx, content.NewContentClient(conn), snapshotter)
		leasesErr := removeSnapshotLeases(namespaceCtx, leases.NewLeasesClient(conn), snapshotter)
		err = errors.Join(err, labelsErr, leasesErr)
	}
	if err != nil {
		return fmt.Errorf("have containerd forget its %s snapshots: %w", snapshotter, err)
	}
	return nil
}

// removeSnapshotLabels removes the labels by which blobs refer to the snapshotter's snapshots.
func removeSnapshotLabels(ctx context.Context, store content.ContentClient, snapshotter string) error {
	stream, err := store.List(ctx, &content.ListContentRequest{})
	if err != nil {
		return err
	}
	var updates []*content.UpdateRequest
	for {
		page, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		updates = append(updates, labelRemovals(page.GetInfo(), snapshotter)...)
	}
	for _, update := range updates {
		if _, err := store.Update(ctx, update); err != nil {
			return err
		}
	}
	return nil
}

// labelRemovals returns a request to remove each label that refers to one of the snapshotter's snapshots.
func labelRemovals(blobs []*content.Info, snapshotter string) []*content.UpdateRequest {
	var updates []*content.UpdateRequest
	for _, blob := range blobs {
		for label := range blob.GetLabels() {
			if strings.HasPrefix(label+"/", "containerd.io/gc.ref.snapshot."+snapshotter+"/") {
				mask := &fieldmaskpb.FieldMask{Paths: []string{"labels." + label}}
				updates = append(updates, &content.UpdateRequest{Info: &content.Info{Digest: blob.GetDigest()}, UpdateMask: mask})
			}
		}
	}
	return updates
}

// removeSnapshotLeases takes the snapshotter's snapshots out of every lease, and waits for a garbage collection.
func removeSnapshotLeases(ctx context.Context, service leases.LeasesClient, snapshotter string) error {
	all, err := service.List(ctx, &leases.ListRequest{})
	if err != nil {
		return err
	}
	for _, lease := range all.GetLeases() {
		held, err := service.ListResources(ctx, &leases.ListResourcesRequest{ID: lease.GetID()})
		if err != nil {
			return err
		}
		for _, resource := range held.GetResources() {
			if resource.GetType() != "snapshots/"+snapshotter {
				continue
			}
			if _, err := service.DeleteResource(ctx, &leases.DeleteResourceRequest{ID: lease.GetID(), Resource: resource}); err != nil {
				return err
			}
		}
	}
	// Deleting a lease is the only call that can wait for a collection, so make an empty one to delete.
	empty, err := service.Create(ctx, &leases.CreateRequest{})
	if err != nil {
		return err
	}
	_, err = service.Delete(ctx, &leases.DeleteRequest{ID: empty.GetLease().GetID(), Sync: true})
	return err
}
