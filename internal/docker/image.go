//go:build linux

package docker

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/distribution/reference"
	"github.com/moby/moby/api/types/image"
	"github.com/moby/moby/client"

	"sbx/internal/paths"
)

// Image is an image on this host.
type Image struct {
	ID      string
	Command []string // its entry point, with its default arguments
}

// InspectImage finds an image. It never pulls one: Docker's registry logins belong to whoever runs docker.
func InspectImage(ctx context.Context, name string) (Image, error) {
	response, err := api().ImageInspect(ctx, name)
	if errdefs.IsNotFound(err) {
		return Image{}, fmt.Errorf("the image %s is not on this host: get it with docker pull, docker load or docker build", name)
	}
	found := Image{ID: response.ID}
	if response.Config != nil {
		found.Command = slices.Concat(response.Config.Entrypoint, response.Config.Cmd)
	}
	return found, err
}

// Tags lists the tags that images have in a repository.
func Tags(ctx context.Context, repository string) ([]string, error) {
	images, err := api().ImageList(ctx, client.ImageListOptions{Filters: client.Filters{}.Add("reference", repository)})
	var tags []string
	for _, item := range images.Items {
		tags = append(tags, item.RepoTags...)
	}
	return tags, err
}

// ImageInventory divides Docker's images by who made them.
type ImageInventory struct {
	Own    []string // the tags of sbx's images, which it can make again
	Others int      // the number of images that have no tag, or a tag that is not sbx's
}

// Images lists the images in Docker's current store.
var Images = daemonFact(func(ctx context.Context) (ImageInventory, error) {
	images, err := api().ImageList(ctx, client.ImageListOptions{})
	return imageInventoryOf(images.Items), err
})

func imageInventoryOf(images []image.Summary) ImageInventory {
	var found ImageInventory
	for _, item := range images {
		own := slices.DeleteFunc(slices.Clone(item.RepoTags), func(tag string) bool {
			return !strings.HasPrefix(tag, paths.ToolsImages+":") && !strings.HasPrefix(tag, paths.BakedImages+":")
		})
		found.Own = append(found.Own, own...)
		if len(own) == 0 || len(own) < len(item.RepoTags) {
			found.Others++
		}
	}
	return found
}

// Export gives an image as docker save does.
func Export(ctx context.Context, name string) (io.ReadCloser, error) {
	if _, err := InspectImage(ctx, name); err != nil {
		return nil, err
	}
	return api().ImageSave(ctx, []string{name})
}

// RemoveImage deletes an image that no container uses.
func RemoveImage(ctx context.Context, tag string) error {
	_, err := api().ImageRemove(ctx, tag, client.ImageRemoveOptions{PruneChildren: true})
	return err
}

// FullName checks a name for a new image, and spells it as containerd does.
func FullName(name string) (string, error) {
	parsed, err := reference.ParseDockerRef(name)
	if _, tagged := parsed.(reference.Tagged); err != nil || !tagged {
		return "", fmt.Errorf("%q cannot name an image: use lower case, as in acme/tools:1", name)
	}
	return parsed.String(), nil
}
