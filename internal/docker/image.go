//go:build linux

package docker

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/moby/moby/api/types/jsonstream"
	"github.com/moby/moby/client"
)

// Tags lists the tags that images have in a repository.
func Tags(ctx context.Context, repository string) ([]string, error) {
	images, err := api().ImageList(ctx, client.ImageListOptions{Filters: client.Filters{}.Add("reference", repository)})
	var tags []string
	for _, image := range images.Items {
		tags = append(tags, image.RepoTags...)
	}
	return tags, err
}

// RemoveImage deletes an image that no container uses.
func RemoveImage(ctx context.Context, tag string) error {
	_, err := api().ImageRemove(ctx, tag, client.ImageRemoveOptions{PruneChildren: true})
	return err
}

// Import makes an image of one layer from the tar archive that write produces.
// changes are Dockerfile instructions, such as ENV.
func Import(ctx context.Context, tag string, changes []string, write func(io.Writer) error) error {
	source, sink := io.Pipe()
	defer func() { _ = source.Close() }()
	go func() {
		// Docker spends most of an import compressing the layer, unless it comes as gzip already.
		stored, _ := gzip.NewWriterLevel(sink, gzip.NoCompression)
		err := write(stored)
		if err == nil {
			err = stored.Close()
		}
		sink.CloseWithError(err)
	}()
	reply, err := api().ImageImport(ctx, client.ImageImportSource{Source: source, SourceName: "-"}, tag, client.ImageImportOptions{Changes: changes})
	if err != nil {
		return err
	}
	return awaitSuccess(reply)
}

// awaitSuccess reads a stream of progress messages, where Docker reports the failures that come after its status line.
func awaitSuccess(reply io.ReadCloser) error {
	defer func() { _ = reply.Close() }()
	for messages := json.NewDecoder(reply); ; {
		var message jsonstream.Message
		if err := messages.Decode(&message); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if message.Error != nil {
			return message.Error
		}
	}
}
