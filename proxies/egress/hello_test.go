package egress

import (
	"bufio"
	"bytes"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"sbx/lab/mockapi"
)

const recordHeader = 5

func TestAHelloIsReadHoweverItIsSplit(t *testing.T) {
	message := mockapi.ClientHello("a.test")[recordHeader:]
	rapid.Check(t, func(t *rapid.T) {
		var stream []byte
		if rapid.Bool().Draw(t, "warning first") {
			stream = []byte{21, 3, 1, 0, 2, 1, 90}
		}
		for rest := message; len(rest) > 0; {
			n := rapid.IntRange(1, min(len(rest), 255)).Draw(t, "size")
			stream, rest = append(append(stream, 22, rapid.ByteMax(15).Draw(t, "major"), 1, 0, byte(n)), rest[:n]...), rest[n:]
		}
		r := bufio.NewReader(iotest.OneByteReader(bytes.NewReader(stream)))
		if isTLS, err := startsTLS(r); !isTLS {
			t.Fatalf("not seen as TLS: %v", err)
		}
		if read, name, err := readHello(r); name != "a.test" || !bytes.Equal(read, stream) {
			t.Fatalf("got %q, %v", name, err)
		}
	})
}

func TestOtherProtocolsAreNotHeldUp(t *testing.T) {
	for _, opening := range []string{"S", "\x00", "\x16A", "\x16\x01\x00\x00\x07\x00"} {
		// A read beyond the opening would wait for a client that is itself waiting.
		r := bufio.NewReader(io.MultiReader(strings.NewReader(opening), iotest.ErrReader(io.ErrNoProgress)))
		if isTLS, err := startsTLS(r); isTLS || err != nil {
			t.Errorf("%q: got %t, %v", opening, isTLS, err)
		}
	}
}

func FuzzHello(f *testing.F) {
	f.Add(mockapi.ClientHello("a.test"))
	f.Add([]byte("SSH-2.0-x\r\n"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		isTLS, _ := startsTLS(bufio.NewReader(bytes.NewReader(stream)))
		read, name, err := readHello(bytes.NewReader(stream))
		if err == nil && (!isTLS || !bytes.HasPrefix(stream, read)) {
			t.Fatalf("a hello for %q would pass unseen, or changed", name)
		}
	})
}
