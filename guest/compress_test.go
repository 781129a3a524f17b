package guest

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
)

func TestWhatWasWrittenBeforeAFailureArrives(t *testing.T) {
	text, failure := strings.Repeat("return nil\n", 100_000), errors.New("a file was unreadable")
	var stream bytes.Buffer
	err := Compress(&stream, func(w io.Writer) error {
		_, _ = io.WriteString(w, text)
		return failure
	})
	if !errors.Is(err, failure) || stream.Len() > len(text)/4 {
		t.Errorf("%d bytes became %d: %v", len(text), stream.Len(), err)
	}
	if got, err := io.ReadAll(Decompress(&stream)); string(got) != text {
		t.Errorf("%d bytes arrived: %v", len(got), err)
	}
}

func TestAStreamThatAsksForMoreMemoryIsRefused(t *testing.T) {
	var stream bytes.Buffer
	greedy, _ := zstd.NewWriter(&stream, zstd.WithWindowSize(64*maxWindow))
	_, _ = greedy.Write(make([]byte, 4*maxWindow))
	_ = greedy.Close()
	if _, err := io.ReadAll(Decompress(&stream)); !errors.Is(err, zstd.ErrWindowSizeExceeded) {
		t.Errorf("got %v", err)
	}
}

// A guest's stdin never ends, so the last bytes have to arrive without that.
func TestAnOpenStreamIsReadToItsLastByte(t *testing.T) {
	source, sink := io.Pipe()
	defer source.Close()
	sent := make([]byte, 3*maxWindow+7)
	go func() {
		_ = Compress(sink, func(w io.Writer) error { _, err := w.Write(sent); return err })
	}()
	if _, err := io.ReadFull(bufio.NewReaderSize(Decompress(source), maxWindow), make([]byte, len(sent))); err != nil {
		t.Error(err)
	}
}
