package guest

import (
	"cmp"
	"io"

	"github.com/klauspost/compress/zstd"
)

// window is all the history that a reader holds, whatever a hostile stream asks for.
const window = 1 << 20

// Compress passes on what write gives it, compressed, since Kata carries a process's streams in small calls, one at a time.
// What was written before a failure is passed on too.
func Compress(to io.Writer, write func(io.Writer) error) error {
	compressed, _ := zstd.NewWriter(to, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(window)) // only a bad option fails
	return cmp.Or(write(compressed), compressed.Close())
}

// Decompress reads what Compress wrote. It reads only when it is read, and so needs no closing.
func Decompress(from io.Reader) io.Reader {
	plain, _ := zstd.NewReader(from, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(window)) // only a bad option fails
	return plain
}
