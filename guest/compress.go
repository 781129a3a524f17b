package guest

import (
	"cmp"
	"io"

	"github.com/klauspost/compress/zstd"
)

// maxWindow bounds the history that a reader holds, whatever a hostile stream asks for.
const maxWindow = 1 << 20

// Compress compresses what write writes, and sends it to to. If write fails, what it wrote before is still sent.
// Compression pays because Kata carries a process's streams in small calls, one at a time.
func Compress(to io.Writer, write func(io.Writer) error) error {
	compressed, _ := zstd.NewWriter(to, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(maxWindow)) // only a bad option fails
	writeErr := write(compressed)
	closeErr := compressed.Close()
	return cmp.Or(writeErr, closeErr)
}

// Decompress reads what Compress wrote. It starts no goroutine, so the reader needs no closing.
func Decompress(from io.Reader) io.Reader {
	plain, _ := zstd.NewReader(from, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow)) // only a bad option fails
	return plain
}
