//go:build linux

package docker

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"sbx/internal/paths"

	"github.com/containerd/errdefs"
	"github.com/distribution/reference"
	"github.com/moby/moby/client"
)

// Image is an image on this host.
type Image struct {
	ID      string
	Command []string // its entry point, with its default arguments
}

// InspectImage finds an image. It never pulls one: Docker's registry logins belong to whoever runs docker.
func InspectImage(ctx context.Context, name string) (Image, error) {
	answer, err := api().ImageInspect(ctx, name)
	if errdefs.IsNotFound(err) {
		return Image{}, fmt.Errorf("the image %s is not on this host: get it with docker pull, docker load or docker build", name)
	}
	image := Image{ID: answer.ID}
	if answer.Config != nil {
		image.Command = slices.Concat(answer.Config.Entrypoint, answer.Config.Cmd)
	}
	return image, err
}

// Tags lists the tags that images have in a repository.
func Tags(ctx context.Context, repository string) ([]string, error) {
	images, err := api().ImageList(ctx, client.ImageListOptions{Filters: client.Filters{}.Add("reference", repository)})
	var tags []string
	for _, image := range images.Items {
		tags = append(tags, image.RepoTags...)
	}
	return tags, err
}

// ImageStock is Docker's images, by who made them.
type ImageStock struct {
	Own    []string // the tags of those that sbx makes again whenever it needs them
	Others int
}

// Images lists the images in the store that Docker is on.
var Images = daemonFact(func(ctx context.Context) (stock ImageStock, err error) {
	images, err := api().ImageList(ctx, client.ImageListOptions{})
	for _, image := range images.Items {
		own := slices.DeleteFunc(slices.Clone(image.RepoTags), func(tag string) bool {
			return !strings.HasPrefix(tag, paths.ToolsImages+":") && !strings.HasPrefix(tag, paths.BakedImages+":")
		})
		if stock.Own = append(stock.Own, own...); len(own) == 0 || len(own) < len(image.RepoTags) {
			stock.Others++
		}
	}
	return stock, err
})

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
