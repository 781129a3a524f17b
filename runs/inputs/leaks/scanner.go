package leaks

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"hash"
	"slices"

	gitleaks "github.com/zricethezav/gitleaks/v8/config"
)

const (
	chunkSize = 256 << 10
	// maxSecretSize is how far chunks overlap. An RSA key of 16,384 bits takes 13 KB.
	maxSecretSize = 16 << 10
	// maxMatches bounds the memory of one file. Past it, a rule is noted once, with no fingerprint.
	maxMatches = 1000
	// engineVersion goes up with each change to this package that can find more than before.
	engineVersion = 1
)

// ByName is the rule of a file that is a secret as a whole, as its name says.
const ByName = "secret-file-name"

// File is what a scan knows of a file, apart from its content.
type File struct {
	Name  string // without its folder
	InGit bool   // it is in a git directory
}

// Fingerprint tells one secret from another, whatever the line endings. Zero is for a secret that has none.
type Fingerprint [sha256.Size]byte

// Match is a secret that was found. It does not hold the secret.
type Match struct {
	Rule        string
	Class       Class
	Line        int // 0 for the file as a whole
	Fingerprint Fingerprint
}

// Scanner scans one file after another, in a fixed amount of memory: call Start, Write and then Finish.
// The zero value is ready for use.
type Scanner struct {
	buffer []byte
	spans  []span // for each rule, the text that its regex has yet to read

	file     File
	kind     fileKind
	hasBegun bool      // the first chunk has been scanned
	searched int       // how much of the buffer was searched for keywords with the last chunk
	lines    int       // before the buffer
	whole    hash.Hash // of a file that is a secret as a whole
	matches  []Match
}

// Version is a digest of all that decides what a scanner finds.
func Version() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, engineVersion, gitleaks.DefaultConfig, ownRules)))
}

// Scan is Start, Write and Finish for a file that is in memory.
func (s *Scanner) Scan(file File, content []byte) []Match {
	s.Start(file)
	_, _ = s.Write(content)
	return s.Finish()
}

// Start begins a file.
func (s *Scanner) Start(file File) {
	if s.buffer == nil {
		s.buffer = make([]byte, 0, chunkSize)
		s.spans = make([]span, len(loadRules().rules))
	}
	*s = Scanner{buffer: s.buffer[:0], spans: s.spans, file: file}
}

// Write adds content to the file that is being scanned. It never fails.
func (s *Scanner) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		taken := min(len(rest), chunkSize-len(s.buffer))
		s.take(rest[:taken])
		rest = rest[taken:]
		if len(s.buffer) == chunkSize {
			s.scanChunk(chunkSize - maxSecretSize)
			s.slide(chunkSize - maxSecretSize - contextBefore)
		}
	}
	return len(p), nil
}

// take adds bytes to the buffer. In a UTF-16 file, as PowerShell writes them, it drops the NULs, which turns ASCII text
// back into ASCII.
func (s *Scanner) take(p []byte) {
	from := len(s.buffer)
	s.buffer = append(s.buffer, p...)
	if !s.hasBegun && from < 2 {
		s.kind.isUTF16 = bytes.HasPrefix(s.buffer, []byte("\xff\xfe")) || bytes.HasPrefix(s.buffer, []byte("\xfe\xff"))
	}
	if s.kind.isUTF16 {
		kept := slices.DeleteFunc(s.buffer[from:], func(b byte) bool { return b == 0 })
		s.buffer = s.buffer[:from+len(kept)]
	}
}

func (s *Scanner) slide(by int) {
	s.lines += bytes.Count(s.buffer[:by], newline)
	s.buffer = append(s.buffer[:0], s.buffer[by:]...)
	s.searched = contextBefore
}

// Finish gives the file's matches, the gravest first.
func (s *Scanner) Finish() []Match {
	s.scanChunk(len(s.buffer))
	if s.whole != nil {
		s.matches = append(s.matches, Match{Rule: ByName, Fingerprint: Fingerprint(s.whole.Sum(nil))})
	}
	slices.SortStableFunc(s.matches, func(a, b Match) int { return cmp.Compare(b.Class, a.Class) })
	return s.matches
}

// scanChunk finds the secrets whose keywords lie before limit. The rest of the buffer is there to complete them.
func (s *Scanner) scanChunk(limit int) {
	if !s.hasBegun {
		s.hasBegun = true
		s.kind.isSettings = !s.file.InGit && isSettings(s.file.Name)
		s.kind.isCompiled = isCompiled(s.buffer)
		if isSecretByName(s.file.Name, s.buffer) {
			s.whole = sha256.New()
		}
	}
	if s.whole != nil {
		s.whole.Write(withoutCR(s.buffer[s.searched:limit]))
	}
	s.applyRules(limit)
}

var newline = []byte("\n")

func withoutCR(text []byte) []byte { return bytes.ReplaceAll(text, []byte("\r"), nil) }

func (s *Scanner) note(rule string, class Class, at int, secret []byte) {
	match := Match{Rule: rule, Class: class}
	if len(s.matches) < maxMatches {
		match.Fingerprint = sha256.Sum256(withoutCR(secret))
	}
	if slices.ContainsFunc(s.matches, func(m Match) bool { return m.Fingerprint == match.Fingerprint && m.Rule == rule }) {
		return
	}
	match.Line = s.lines + bytes.Count(s.buffer[:at], newline) + 1
	s.matches = append(s.matches, match)
}
