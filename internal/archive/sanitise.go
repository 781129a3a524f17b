package archive

import (
	"archive/tar"
	"bufio"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math"
	"path"
	"time"
)

// SanitiseLayer encodes a hostile tar afresh, so that Docker parses only what this code wrote. It keeps
// files, folders and links with their owners, modes and times, and drops devices, pipes, whiteouts and
// extended attributes. What PackRoot never sends is an error: a name that leads out, is repeated or lies
// under a link, and a hard link to anything but an earlier file. So is a cut, and a limit that is hit.
// After an error, what dst has received must be thrown away.
func SanitiseLayer(dst io.Writer, src io.Reader, limits Limits) error {
	stream, err := openHostile(src, limits)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(dst, bufferSize)
	s := sanitiser{newCopier(), stream, tar.NewWriter(buffered), map[nameKey]byte{keyOf("."): tar.TypeDir}}
	for {
		header, err := stream.next()
		if errors.Is(err, io.EOF) {
			closeErr := s.layer.Close()
			flushErr := buffered.Flush()
			return errors.Join(closeErr, flushErr)
		} else if err != nil {
			return fmt.Errorf("the guest's filesystem cannot be saved: %w", err)
		}
		if err := s.copyEntry(header); err != nil {
			return fmt.Errorf("the guest's filesystem cannot be saved, at %s: %w", displayName(header.Name), err)
		}
	}
}

// nameKey is the digest of a name, so that a long name costs no more memory than a short one.
type nameKey [sha256.Size]byte

func keyOf(name string) nameKey { return sha256.Sum256([]byte(name)) }

type sanitiser struct {
	copier
	stream *hostileStream
	layer  *tar.Writer
	kinds  map[nameKey]byte // the tar type of each name so far
}

func (s *sanitiser) copyEntry(sent *tar.Header) error {
	name, err := localName(sent.Name)
	if err != nil {
		return err
	}
	clean := &tar.Header{
		Typeflag: sent.Typeflag, Name: name, Mode: sent.Mode & 0o7777, Uid: sent.Uid, Gid: sent.Gid,
		ModTime: time.Unix(min(max(sent.ModTime.Unix(), 0), math.MaxUint32), 0),
	}
	switch {
	case HasWhiteout(name), sent.Typeflag == tar.TypeLink && HasWhiteout(sent.Linkname):
		return nil
	case min(sent.Uid, sent.Gid) < 0 || max(sent.Uid, sent.Gid) > math.MaxInt32:
		return errors.New("its owner is out of range")
	case isFile(sent):
		clean.Typeflag, clean.Size = tar.TypeReg, sent.Size
		err = s.stream.countBytes(sent.Size)
	case sent.Typeflag == tar.TypeDir && name != ".":
		clean.Name += "/"
	case sent.Typeflag == tar.TypeSymlink:
		clean.Linkname = sent.Linkname
		if sent.Linkname == "" || len(sent.Linkname) > maxPathSize {
			err = errors.New("its target is empty or too long")
		}
	case sent.Typeflag == tar.TypeLink:
		clean.Linkname, err = localName(sent.Linkname)
		if err != nil || s.kinds[keyOf(clean.Linkname)] != tar.TypeReg {
			err = errors.New("it is a hard link to something other than an earlier file")
		}
	default:
		return nil
	}
	if err == nil {
		err = s.claim(name, clean.Typeflag)
	}
	if err == nil {
		err = s.layer.WriteHeader(clean)
	}
	if err == nil {
		_, err = s.copy(s.layer, io.LimitReader(s.stream, clean.Size))
	}
	return err
}

// claim records a name and the folders that it implies. It fails if the name was sent before, unless as a folder both
// times, or if it lies under a link or a file.
func (s *sanitiser) claim(name string, kind byte) error {
	if earlier, seen := s.kinds[keyOf(name)]; seen && (earlier != tar.TypeDir || kind != tar.TypeDir) {
		return errors.New("it was sent twice")
	}
	s.kinds[keyOf(name)] = kind
	for folder := path.Dir(name); ; folder = path.Dir(folder) {
		switch earlier, seen := s.kinds[keyOf(folder)]; {
		case earlier == tar.TypeDir:
			return nil
		case seen:
			return errors.New("it lies under a link or a file")
		}
		if err := s.stream.countEntry(); err != nil {
			return err
		}
		s.kinds[keyOf(folder)] = tar.TypeDir
	}
}
