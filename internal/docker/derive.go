//go:build linux

package docker

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/moby/moby/api/types/jsonstream"
	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/sys/unix"

	"sbx/internal/paths"
)

// Derivation is an image made of another and one layer. No container is started or mounted for it, as one would be in a build.
type Derivation struct {
	Name    string
	Base    string // an image's id, or empty to start from nothing
	Replace bool   // keep the base's settings, and none of its files
	Layer   func(io.Writer) error
}

// Derive makes the image. Only the new layer is sent: containerd has the base's.
func Derive(ctx context.Context, d Derivation) error {
	name, err := FullName(d.Name)
	if err != nil {
		return err
	}
	config := oci.Image{Platform: oci.Platform{OS: "linux", Architecture: runtime.GOARCH}}
	var layers []oci.Descriptor
	if d.Base != "" {
		if config, layers, err = readImage(ctx, digest.Digest(d.Base)); err != nil {
			return fmt.Errorf("read the image %s: %w", d.Base, err)
		}
	}
	if d.Replace {
		layers, config.RootFS.DiffIDs = nil, nil
	}
	spool, layer, err := spoolLayer(d.Layer)
	if err != nil {
		return err
	}
	defer func() { _ = spool.Close() }()

	now := time.Now().UTC()
	config.Created, config.History = &now, nil
	config.RootFS = oci.RootFS{Type: "layers", DiffIDs: append(config.RootFS.DiffIDs, layer.Digest)}
	config.Config.Volumes = nil // each would be a folder on the host, copied into the guest's RAM
	version := specs.Versioned{SchemaVersion: 2}
	configBlob, configRef := encodeBlob(oci.MediaTypeImageConfig, config)
	manifestBlob, manifestRef := encodeBlob(oci.MediaTypeImageManifest,
		oci.Manifest{Versioned: version, MediaType: oci.MediaTypeImageManifest, Config: configRef, Layers: append(layers, layer)})
	manifestRef.Annotations = map[string]string{"io.containerd.image.name": name}
	index, _ := encodeBlob(oci.MediaTypeImageIndex, oci.Index{Versioned: version, Manifests: []oci.Descriptor{manifestRef}})
	layout, _ := encodeBlob("", oci.ImageLayout{Version: oci.ImageLayoutVersion})
	return load(ctx, map[string]sized{
		oci.ImageLayoutFile: layout, oci.ImageIndexFile: index,
		blobPath(manifestRef): manifestBlob, blobPath(configRef): configBlob, blobPath(layer): io.NewSectionReader(spool, 0, layer.Size),
	})
}

// spoolLayer writes the layer to a nameless file, since its digest has to be sent before it.
func spoolLayer(write func(io.Writer) error) (*os.File, oci.Descriptor, error) {
	spool, err := os.OpenFile(paths.State, os.O_RDWR|unix.O_TMPFILE, 0o600)
	if err != nil {
		return nil, oci.Descriptor{}, err
	}
	digester := digest.Canonical.Digester()
	buffered := bufio.NewWriterSize(io.MultiWriter(spool, digester.Hash()), 1<<20)
	if err := cmp.Or(write(buffered), buffered.Flush()); err != nil {
		return nil, oci.Descriptor{}, errors.Join(err, spool.Close())
	}
	size, err := spool.Seek(0, io.SeekCurrent)
	return spool, oci.Descriptor{MediaType: oci.MediaTypeImageLayer, Digest: digester.Digest(), Size: size}, err
}

type sized interface {
	io.Reader
	Size() int64
}

func encodeBlob[T oci.Image | oci.Manifest | oci.Index | oci.ImageLayout](mediaType string, value T) (sized, oci.Descriptor) {
	data, _ := json.Marshal(value) // these types always encode
	return bytes.NewReader(data), oci.Descriptor{MediaType: mediaType, Digest: digest.FromBytes(data), Size: int64(len(data))}
}

func blobPath(d oci.Descriptor) string { return oci.ImageBlobsDir + "/sha256/" + d.Digest.Encoded() }

func load(ctx context.Context, files map[string]sized) error {
	source, sink := io.Pipe()
	defer func() { _ = source.Close() }()
	go func() {
		archive := tar.NewWriter(sink)
		var err error
		for name, content := range files {
			if err = cmp.Or(err, archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: content.Size()})); err == nil {
				_, err = io.Copy(archive, content)
			}
		}
		sink.CloseWithError(cmp.Or(err, archive.Close()))
	}()
	reply, err := api().ImageLoad(ctx, source)
	if err != nil {
		return err
	}
	defer func() { _ = reply.Close() }()
	for messages := json.NewDecoder(reply); ; {
		var message jsonstream.Message
		switch err := messages.Decode(&message); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case message.Error != nil:
			return message.Error
		case strings.Contains(message.Stream, "Error unpacking"): // Docker only prints this, and reports success
			return errors.New(strings.TrimSpace(message.Stream))
		}
	}
}
