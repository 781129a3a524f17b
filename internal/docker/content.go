//go:build linux

package docker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"

	content "github.com/containerd/containerd/api/services/content/v1"
	images "github.com/containerd/containerd/api/services/images/v1"
	"github.com/containerd/containerd/api/types"
	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// OwnImageID returns the id of an image that Derive made, or "" if there is none.
// It asks containerd, because Docker computes an image's whole size for any question about it, which is slow.
func OwnImageID(ctx context.Context, tag string) (string, error) {
	target, err := imageTarget(ctx, tag)
	if status.Code(err) == codes.NotFound {
		return "", nil
	}
	return target.GetDigest(), err
}

// imageTarget gives the manifest or the index that a tag names.
func imageTarget(ctx context.Context, tag string) (target *types.Descriptor, err error) {
	name, err := FullName(tag)
	if err != nil {
		return nil, err
	}
	err = withContainerd(ctx, func(ctx context.Context, conn *grpc.ClientConn) error {
		response, err := images.NewImagesClient(conn).Get(ctx, &images.GetImageRequest{Name: name})
		target = response.GetImage().GetTarget()
		return err
	})
	return target, err
}

// readImage reads an image's settings and layers from containerd, where an image's id is the digest of its index or manifest.
func readImage(ctx context.Context, id digest.Digest) (config oci.Image, layers []oci.Descriptor, err error) {
	conn, err := dialContainerd()
	if err != nil {
		return config, nil, err
	}
	defer func() { _ = conn.Close() }()
	store := content.NewContentClient(conn)
	ctx = inNamespace(ctx, dockerNamespace)
	for {
		node, err := readBlob[imageNode](ctx, store, id)
		if err != nil {
			return config, nil, err
		}
		if node.Config.Digest != "" {
			config, err = readBlob[oci.Image](ctx, store, node.Config.Digest)
			return config, node.Layers, err
		}
		i := slices.IndexFunc(node.Manifests, runsHere)
		if i < 0 {
			return config, nil, fmt.Errorf("it is not for linux/%s", runtime.GOARCH)
		}
		id = node.Manifests[i].Digest
	}
}

// runsHere reports whether a manifest is for this machine's platform, or names none.
func runsHere(manifest oci.Descriptor) bool {
	return manifest.Platform == nil || manifest.Platform.OS == "linux" && manifest.Platform.Architecture == runtime.GOARCH
}

// imageNode holds the fields of an index and of a manifest, because a digest may name either.
type imageNode struct {
	Manifests, Layers []oci.Descriptor
	Config            oci.Descriptor
}

func readBlob[T imageNode | oci.Image](ctx context.Context, store content.ContentClient, id digest.Digest) (value T, err error) {
	stream, err := store.Read(ctx, &content.ReadContentRequest{Digest: id.String()})
	if err != nil {
		return value, err
	}
	var data []byte
	for {
		part, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return value, err
		}
		data = append(data, part.GetData()...)
	}
	err = json.Unmarshal(data, &value)
	return value, err
}
