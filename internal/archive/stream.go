// Package archive carries files across a guest's boundary as tar streams.
// What a guest sends is hostile, even if sbx's own code packed it there.
package archive

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
)

// Limits bound what a hostile stream may cost. Both must be positive.
type Limits struct {
	Bytes   int64 // of all files, with the holes of sparse ones
	Entries int   // of every kind, kept or not, with the folders that names imply
}

const (
	maxPathSize = 4095 // Linux's own limits
	maxNameSize = 255
	// headerRoom holds an entry's headers, with the longest name and link.
	headerRoom = 12 << 10
	bufferSize = 128 << 10
)

var (
	errCutShort = errors.New("the stream was cut short")
	errTooLong  = errors.New("the stream is far longer than its limits allow")
)

// hostileStream reads a tar of bounded length, and counts it against its limits.
type hostileStream struct {
	*tar.Reader
	limits  Limits
	bytes   int64
	entries int
}

func openHostile(r io.Reader, limits Limits) (*hostileStream, error) {
	if limits.Bytes <= 0 || limits.Entries <= 0 {
		return nil, fmt.Errorf("an archive's limits must be positive, and these are %+v", limits)
	}
	// The stream may be twice as long as the limit, so that a file that does not fit can be skipped for those after it.
	room := 2*min(limits.Bytes, math.MaxInt64/4) + headerRoom*(1+min(int64(limits.Entries), math.MaxInt32))
	return &hostileStream{Reader: readStrictly(r, room), limits: limits}, nil
}

// next returns io.EOF only after the archive's end marker.
func (s *hostileStream) next() (*tar.Header, error) {
	header, err := s.Next()
	if err != nil && !errors.Is(err, tar.ErrInsecurePath) { // names are judged by localName
		return nil, err
	}
	return header, s.countEntry()
}

func (s *hostileStream) countEntry() error {
	s.entries++
	if s.entries > s.limits.Entries {
		return fmt.Errorf("there are more than %d entries", s.limits.Entries)
	}
	return nil
}

func (s *hostileStream) countBytes(size int64) error {
	if size > s.limits.Bytes-s.bytes {
		return fmt.Errorf("its %d bytes would pass the limit of %d for all files", size, s.limits.Bytes)
	}
	s.bytes += size
	return nil
}

// strictReader turns the end of its input into an error, because package tar takes a cut between two entries for a
// whole archive.
type strictReader struct {
	source io.Reader
	room   int64
}

// readStrictly returns a tar reader that fails at a cut, or after room bytes. It buffers, because package tar makes
// three reads for each small file.
func readStrictly(r io.Reader, room int64) *tar.Reader {
	return tar.NewReader(&strictReader{bufio.NewReaderSize(r, bufferSize), room})
}

func (s *strictReader) Read(p []byte) (int, error) {
	if s.room <= 0 {
		return 0, errTooLong
	}
	n, err := s.source.Read(p[:min(int64(len(p)), s.room)])
	s.room -= int64(n)
	switch {
	case err != io.EOF:
		return n, err
	case n > 0:
		return n, nil
	}
	return 0, errCutShort
}

// copier reuses one buffer, where io.Copy would allocate one for each file.
type copier struct{ buffer []byte }

func newCopier() copier { return copier{make([]byte, bufferSize)} }

func (c copier) copy(to io.Writer, from io.Reader) (int64, error) {
	return io.CopyBuffer(struct{ io.Writer }{to}, from, c.buffer) // a file's ReadFrom would make its own
}

func isFile(header *tar.Header) bool {
	return header.Typeflag == tar.TypeReg || header.Typeflag == tar.TypeGNUSparse
}
