//go:build linux

package docker

import (
	"archive/tar"
	"bufio"
	"bytes"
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

// Derivation describes an image that consists of a base image and one more layer. Unlike a build, it starts and mounts no container.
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
	spool, layer, err := spoolLayer(paths.State, d.Layer)
	if err != nil {
		return err
	}
	defer func() { _ = spool.Close() }()
	return load(ctx, imageLayout(name, config, layers, layer, spool))
}

// imageLayout returns the files of an OCI layout whose one image is the base with the layer on top. It leaves out the blobs of the base's layers.
func imageLayout(name string, config oci.Image, baseLayers []oci.Descriptor, layer oci.Descriptor, layerData io.ReaderAt) map[string]sizedReader {
	now := time.Now().UTC()
	config.Created, config.History = &now, nil
	config.RootFS = oci.RootFS{Type: "layers", DiffIDs: append(config.RootFS.DiffIDs, layer.Digest)}
	// Each volume would be a folder on the host, which Kata copies into the guest's RAM.
	config.Config.Volumes = nil
	version := specs.Versioned{SchemaVersion: 2}
	configBlob, configRef := encodeBlob(oci.MediaTypeImageConfig, config)
	manifestBlob, manifestRef := encodeBlob(oci.MediaTypeImageManifest,
		oci.Manifest{Versioned: version, MediaType: oci.MediaTypeImageManifest, Config: configRef, Layers: append(baseLayers, layer)})
	manifestRef.Annotations = map[string]string{"io.containerd.image.name": name}
	index, _ := encodeBlob(oci.MediaTypeImageIndex, oci.Index{Versioned: version, Manifests: []oci.Descriptor{manifestRef}})
	layout, _ := encodeBlob("", oci.ImageLayout{Version: oci.ImageLayoutVersion})
	return map[string]sizedReader{
		oci.ImageLayoutFile: layout, oci.ImageIndexFile: index,
		blobPath(manifestRef): manifestBlob, blobPath(configRef): configBlob, blobPath(layer): io.NewSectionReader(layerData, 0, layer.Size),
	}
}

// spoolLayer writes the layer to an unnamed file in dir, because its digest has to be sent before its content.
func spoolLayer(dir string, write func(io.Writer) error) (*os.File, oci.Descriptor, error) {
	spool, err := os.OpenFile(dir, os.O_RDWR|unix.O_TMPFILE, 0o600)
	if err != nil {
		return nil, oci.Descriptor{}, err
	}
	layer, err := writeLayer(spool, write)
	if err != nil {
		return nil, oci.Descriptor{}, errors.Join(err, spool.Close())
	}
	return spool, layer, nil
}

func writeLayer(spool *os.File, write func(io.Writer) error) (oci.Descriptor, error) {
	digester := digest.Canonical.Digester()
	buffered := bufio.NewWriterSize(io.MultiWriter(spool, digester.Hash()), 1<<20)
	if err := write(buffered); err != nil {
		return oci.Descriptor{}, err
	}
	if err := buffered.Flush(); err != nil {
		return oci.Descriptor{}, err
	}
	size, err := spool.Seek(0, io.SeekCurrent)
	return oci.Descriptor{MediaType: oci.MediaTypeImageLayer, Digest: digester.Digest(), Size: size}, err
}

type sizedReader interface {
	io.Reader
	Size() int64
}

func encodeBlob[T oci.Image | oci.Manifest | oci.Index | oci.ImageLayout](mediaType string, value T) (sizedReader, oci.Descriptor) {
	data, _ := json.Marshal(value) // these types always encode
	return bytes.NewReader(data), oci.Descriptor{MediaType: mediaType, Digest: digest.FromBytes(data), Size: int64(len(data))}
}

func blobPath(d oci.Descriptor) string { return oci.ImageBlobsDir + "/sha256/" + d.Digest.Encoded() }

// load sends the files of an OCI layout to Docker, as docker load does.
func load(ctx context.Context, files map[string]sizedReader) error {
	source, sink := io.Pipe()
	defer func() { _ = source.Close() }()
	go func() {
		err := writeTar(sink, files)
		sink.CloseWithError(err)
	}()
	reply, err := api().ImageLoad(ctx, source)
	if err != nil {
		return err
	}
	defer func() { _ = reply.Close() }()
	return checkLoadReply(reply)
}

func writeTar(w io.Writer, files map[string]sizedReader) error {
	archive := tar.NewWriter(w)
	for name, content := range files {
		if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: content.Size()}); err != nil {
			return err
		}
		if _, err := io.Copy(archive, content); err != nil {
			return err
		}
	}
	return archive.Close()
}

// checkLoadReply reads Docker's progress messages to their end, and returns the first failure in them.
func checkLoadReply(reply io.Reader) error {
	messages := json.NewDecoder(reply)
	for {
		var message jsonstream.Message
		err := messages.Decode(&message)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case message.Error != nil:
			return message.Error
		case strings.Contains(message.Stream, "Error unpacking"):
			// Docker only prints this failure, and then reports success.
			return errors.New(strings.TrimSpace(message.Stream))
		}
	}
}
