package inputs

import (
	"archive/tar"
	"bufio"
	"fmt"
	"io"
	"time"
)

const bufferSize = 128 << 10

// layerTime is every file's time. Zip and Python's wheels cannot hold one before 1980.
var layerTime = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// WriteLayer writes an uncompressed tar, owned by root and the same for the same Key. It fails if a file has changed
// since Scan. The folders above an input are not in it, so those of the image keep their owners and modes.
func (s *Set) WriteLayer(w io.Writer) error {
	buffered := bufio.NewWriterSize(w, bufferSize)
	layer := tar.NewWriter(buffered)
	buffer := make([]byte, bufferSize)
	for _, e := range s.entries {
		if err := layer.WriteHeader(e.header()); err != nil {
			return fmt.Errorf("write %q to the inputs' layer: %w", e.guest, err)
		}
		if !e.info.Mode().IsRegular() {
			continue
		}
		if err := e.copyUnchanged(layer, buffer); err != nil {
			return err
		}
	}
	if err := layer.Close(); err != nil {
		return err
	}
	return buffered.Flush()
}

func (e *entry) header() *tar.Header {
	header := &tar.Header{Name: e.guest[1:], Mode: int64(e.info.Mode().Perm()), ModTime: layerTime}
	switch {
	case e.info.IsDir():
		header.Typeflag, header.Name = tar.TypeDir, header.Name+"/"
	case e.info.Mode().IsRegular():
		header.Typeflag, header.Size = tar.TypeReg, e.info.Size()
	default:
		header.Typeflag, header.Linkname = tar.TypeSymlink, e.link
	}
	return header
}
