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

// OwnImageID gives the id of an image that Derive made, or "" if there is none.
// It asks containerd, since Docker adds up an image's size for any question about it.
func OwnImageID(ctx context.Context, tag string) (string, error) {
	target, err := targetOf(ctx, tag)
	if status.Code(err) == codes.NotFound {
		return "", nil
	}
	return target.GetDigest(), err
}

// targetOf gives the manifest or the index that a tag names.
func targetOf(ctx context.Context, tag string) (target *types.Descriptor, err error) {
	name, err := FullName(tag)
	if err != nil {
		return nil, err
	}
	err = withContainerd(ctx, func(ctx context.Context, conn *grpc.ClientConn) error {
		answer, err := images.NewImagesClient(conn).Get(ctx, &images.GetImageRequest{Name: name})
		target = answer.GetImage().GetTarget()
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
	ctx = inNamespace(ctx, dockersNamespace)
	for {
		node, err := readBlob[struct {
			Manifests, Layers []oci.Descriptor
			Config            oci.Descriptor
		}](ctx, store, id)
		if err != nil {
			return config, nil, err
		}
		if node.Config.Digest != "" {
			config, err = readBlob[oci.Image](ctx, store, node.Config.Digest)
			return config, node.Layers, err
		}
		i := slices.IndexFunc(node.Manifests, func(d oci.Descriptor) bool {
			return d.Platform == nil || d.Platform.OS == "linux" && d.Platform.Architecture == runtime.GOARCH
		})
		if i < 0 {
			return config, nil, fmt.Errorf("it is not for linux/%s", runtime.GOARCH)
		}
		id = node.Manifests[i].Digest
	}
}

func readBlob[T any](ctx context.Context, store content.ContentClient, id digest.Digest) (value T, err error) {
	stream, err := store.Read(ctx, &content.ReadContentRequest{Digest: id.String()})
	var data []byte
	for err == nil {
		var part *content.ReadContentResponse
		part, err = stream.Recv()
		data = append(data, part.GetData()...)
	}
	if errors.Is(err, io.EOF) {
		err = json.Unmarshal(data, &value)
	}
	return value, err
}
