package inspect

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math/bits"
)

// scanner reads the tokens of strict JSON (RFC 8259) without copying them. Its errors give the offset of the first bad
// byte.
//
// It is written by hand because encoding/json/jsontext is too slow on the largest bodies. In Go 1.27, reading the
// tokens of a body that holds an image takes jsontext 1.9 times the CPU time of all of Body, before any rule is
// applied. It reads a string one byte at a time, and plainPrefix reads eight. BenchmarkBody has such a body.
type scanner struct {
	data []byte
	at   int
}

func (s *scanner) malformed() error {
	return fmt.Errorf("the body is not valid JSON, at byte %d", s.at)
}

// peek skips white space and gives the next byte, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.at < len(s.data); s.at++ {
		if c := s.data[s.at]; c > ' ' || c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return c
		}
	}
	return 0
}

// take consumes c, if it comes next after any white space.
func (s *scanner) take(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.at++
	return true
}

// quoted is a string as it stands in the body, quotes included.
type quoted []byte

// decode gives the string's value.
func (q quoted) decode() []byte {
	if bytes.IndexByte(q, '\\') < 0 {
		return q[1 : len(q)-1]
	}
	var text string
	if err := json.Unmarshal(q, &text); err != nil {
		panic(err) // the scanner has checked it
	}
	return []byte(text)
}

// str consumes a string. The body as a whole is known to be UTF-8.
func (s *scanner) str() (quoted, error) {
	if !s.take('"') {
		return nil, s.malformed()
	}
	start := s.at - 1
	for {
		s.at += plainPrefix(s.data[s.at:])
		rest := s.data[s.at:]
		switch {
		case len(rest) > 0 && rest[0] == '"':
			s.at++
			return s.data[start:s.at], nil
		case len(rest) < 2 || rest[0] != '\\':
			return nil, s.malformed()
		case shortEscapes[rest[1]]:
			s.at += 2
		case rest[1] == 'u' && len(rest) >= 6 && len(bytes.Trim(rest[2:6], "0123456789abcdefABCDEF")) == 0:
			s.at += 6
		default:
			return nil, s.malformed()
		}
	}
}

var shortEscapes = [256]bool{'"': true, '\\': true, '/': true, 'b': true, 'f': true, 'n': true, 'r': true, 't': true}

// plainPrefix counts the bytes before the first quote, backslash or control character, eight at a time.
func plainPrefix(data []byte) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	n := 0
	for ; n+8 <= len(data); n += 8 {
		word := binary.LittleEndian.Uint64(data[n:])
		// Subtracting sets the high bit of a byte that is too small; xor makes a sought byte zero.
		// A borrow can only mark bytes after the first true hit.
		if hits := (((word ^ ones*'"') - ones) | ((word ^ ones*'\\') - ones) | (word - ones*' ')) &^ word & highs; hits != 0 {
			return n + bits.TrailingZeros64(hits)/8
		}
	}
	for n < len(data) && data[n] != '"' && data[n] != '\\' && data[n] >= ' ' {
		n++
	}
	return n
}

// literal consumes a number, true, false or null.
func (s *scanner) literal() error {
	end := s.at
	for end < len(s.data) && literalBytes[s.data[end]] {
		end++
	}
	if !json.Valid(s.data[s.at:end]) {
		return s.malformed()
	}
	s.at = end
	return nil
}

var literalBytes = func() (set [256]bool) {
	for _, c := range []byte("0123456789+-.eEtruefalsn") {
		set[c] = true
	}
	return set
}()
