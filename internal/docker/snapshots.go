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

// PruneBuildCache has BuildKit drop all that it keeps in the store that Docker is on.
// Its records lie in Docker's data-root, and one that outlived its pool would fail each later build that it matches.
func PruneBuildCache(ctx context.Context) error {
	if _, err := api().BuildCachePrune(ctx, client.BuildCachePruneOptions{All: true}); err != nil {
		return fmt.Errorf("prune Docker's build cache: %w", err)
	}
	return nil
}

// ForgetSnapshots has containerd drop its records of all that it has unpacked with one snapshotter, which need not be loaded.
// The images stay, and are unpacked again on use. A record that outlived its pool would make each later use of that layer fail.
//
// It takes away what refers to them, and has them collected: containerd refuses to remove one whose child was ever collected.
func ForgetSnapshots(ctx context.Context, snapshotter string) error {
	conn, err := dialContainerd()
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	all, err := namespaces.NewNamespacesClient(conn).List(ctx, &namespaces.ListNamespacesRequest{})
	for _, namespace := range all.GetNamespaces() {
		within := inNamespace(ctx, namespace.GetName())
		err = errors.Join(err, unlabel(within, content.NewContentClient(conn), snapshotter), unlease(within, leases.NewLeasesClient(conn), snapshotter))
	}
	if err != nil {
		return fmt.Errorf("have containerd forget its %s snapshots: %w", snapshotter, err)
	}
	return nil
}

func unlabel(ctx context.Context, store content.ContentClient, snapshotter string) error {
	stream, err := store.List(ctx, &content.ListContentRequest{})
	if err != nil {
		return err
	}
	var updates []*content.UpdateRequest
	for page, err := stream.Recv(); !errors.Is(err, io.EOF); page, err = stream.Recv() {
		if err != nil {
			return err
		}
		for _, blob := range page.GetInfo() {
			for label := range blob.GetLabels() {
				if strings.HasPrefix(label+"/", "containerd.io/gc.ref.snapshot."+snapshotter+"/") {
					updates = append(updates, &content.UpdateRequest{Info: &content.Info{Digest: blob.GetDigest()}, UpdateMask: &fieldmaskpb.FieldMask{Paths: []string{"labels." + label}}})
				}
			}
		}
	}
	for _, update := range updates {
		if _, err := store.Update(ctx, update); err != nil {
			return err
		}
	}
	return nil
}

// unlease ends with a collection, which only the removal of a lease can wait for.
func unlease(ctx context.Context, service leases.LeasesClient, snapshotter string) error {
	all, err := service.List(ctx, &leases.ListRequest{})
	if err != nil {
		return err
	}
	for _, lease := range all.GetLeases() {
		held, err := service.ListResources(ctx, &leases.ListResourcesRequest{ID: lease.GetID()})
		for _, resource := range held.GetResources() {
			if err == nil && resource.GetType() == "snapshots/"+snapshotter {
				_, err = service.DeleteResource(ctx, &leases.DeleteResourceRequest{ID: lease.GetID(), Resource: resource})
			}
		}
		if err != nil {
			return err
		}
	}
	empty, err := service.Create(ctx, &leases.CreateRequest{})
	if err == nil {
		_, err = service.Delete(ctx, &leases.DeleteRequest{ID: empty.GetLease().GetID(), Sync: true})
	}
	return err
}
