package inputs

import (
	"archive/tar"
	"bufio"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"
)

const bufferSize = 128 << 10

// layerTime is every file's time. Zip and Python's wheels cannot hold one before 1980.
var layerTime = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

var errDiffers = errors.New("it is not the file that was scanned")

func errChanged(host string, cause error) error {
	return fmt.Errorf("cannot read the input %q: %w: let nothing change it while a job starts, or exclude it", host, cause)
}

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
		if digest, err := e.copyTo(layer, buffer); err != nil {
			return err
		} else if digest != e.digest {
			return errChanged(e.host, errDiffers)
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

// copyTo reads only the very file that the walk judged: its name may since have become a link to a credential, or a pipe.
func (e *entry) copyTo(w io.Writer, buffer []byte) (digest [sha256.Size]byte, err error) {
	file, err := os.OpenFile(e.host, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return digest, errChanged(e.host, err)
	}
	defer file.Close()
	if now, err := file.Stat(); err != nil || !os.SameFile(now, e.info) || now.Size() != e.info.Size() || now.Mode() != e.info.Mode() {
		return digest, errChanged(e.host, errDiffers)
	}
	hash := sha256.New()
	copied, err := io.CopyBuffer(io.MultiWriter(hash, w), io.LimitReader(file, e.info.Size()), buffer)
	if err != nil {
		return digest, fmt.Errorf("copy the input %q: %w", e.host, err)
	}
	if copied != e.info.Size() {
		return digest, errChanged(e.host, errDiffers)
	}
	return [sha256.Size]byte(hash.Sum(nil)), nil
}
