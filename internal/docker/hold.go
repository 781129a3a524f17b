//go:build linux

package docker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	images "github.com/containerd/containerd/api/services/images/v1"
	leases "github.com/containerd/containerd/api/services/leases/v1"
	"github.com/containerd/containerd/api/types"
	"github.com/opencontainers/go-digest"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// These are the labels of a hold. A hold is a containerd lease that keeps an image's content, and its labels are enough to restore the image's name.
// It is needed because Docker's prune removes the name of any image that no container uses, and containerd then collects the content.
const (
	heldTag       = "sbx.held.tag"
	heldMediaType = "sbx.held.media-type"
	heldDigest    = "sbx.held.digest"
	heldSize      = "sbx.held.size"
)

// Hold keeps an image that Derive made from being lost to a prune.
func Hold(ctx context.Context, tag string) error {
	target, err := imageTarget(ctx, tag)
	if err != nil {
		return fmt.Errorf("hold the image %s: %w", tag, err)
	}
	return withContainerd(ctx, func(ctx context.Context, conn *grpc.ClientConn) error {
		service := leases.NewLeasesClient(conn)
		id := "sbx-" + digest.FromString(tag + target.GetDigest()).Encoded()[:32]
		_, err := service.Create(ctx, &leases.CreateRequest{ID: id, Labels: map[string]string{
			heldTag: tag, heldMediaType: target.GetMediaType(), heldDigest: target.GetDigest(), heldSize: strconv.FormatInt(target.GetSize(), 10),
		}})
		if err == nil || status.Code(err) == codes.AlreadyExists {
			_, err = service.AddResource(ctx, &leases.AddResourceRequest{ID: id, Resource: &leases.Resource{Type: "content", ID: target.GetDigest()}})
		}
		return err
	})
}

// RestoreHeld gives a held image its name again, if it has lost it.
func RestoreHeld(ctx context.Context, tag string) error {
	name, err := FullName(tag)
	if err != nil {
		return err
	}
	return withContainerd(ctx, func(ctx context.Context, conn *grpc.ClientConn) error {
		held, err := leases.NewLeasesClient(conn).List(ctx, &leases.ListRequest{Filters: []string{fmt.Sprintf("labels.%q==%q", heldTag, tag)}})
		if err != nil || len(held.GetLeases()) == 0 {
			return err
		}
		labels := held.GetLeases()[0].GetLabels()
		size, err := strconv.ParseInt(labels[heldSize], 10, 64)
		if err != nil {
			return err
		}
		target := &types.Descriptor{MediaType: labels[heldMediaType], Digest: labels[heldDigest], Size: size}
		_, err = images.NewImagesClient(conn).Create(ctx, &images.CreateImageRequest{Image: &images.Image{Name: name, Target: target}})
		if status.Code(err) == codes.AlreadyExists {
			return nil
		}
		return err
	})
}

// ReleaseHolds ends every hold but those of the given tags.
func ReleaseHolds(ctx context.Context, except []string) error {
	return withContainerd(ctx, func(ctx context.Context, conn *grpc.ClientConn) error {
		service := leases.NewLeasesClient(conn)
		held, err := service.List(ctx, &leases.ListRequest{Filters: []string{fmt.Sprintf("labels.%q", heldTag)}})
		for _, lease := range held.GetLeases() {
			if !slices.Contains(except, lease.GetLabels()[heldTag]) {
				_, deleteErr := service.Delete(ctx, &leases.DeleteRequest{ID: lease.GetID()})
				err = errors.Join(err, deleteErr)
			}
		}
		return err
	})
}
