package leaks

import (
	"bytes"
	"math"
	"slices"
)

// A regex reads only the text near its keyword: this much, and on to the end of the word.
const (
	contextBefore = 128
	contextAfter  = 512
)

// span is a part of the buffer.
type span struct{ start, end int }

func (s *Scanner) applyRules(limit int) {
	set := loadRules()
	set.keywords.find(s.buffer, s.searched, limit, s.atKeyword)
	for i, pending := range s.spans {
		if pending.end > 0 {
			s.applyRule(i)
		}
	}
}

func (s *Scanner) uses(r *rule) bool {
	switch {
	case r.gitOnly && !s.file.InGit, r.settingsOnly && !s.kind.isSettings:
		return false
	case s.kind.isCompiled && r.class == Unknown:
		return false // libraries are full of the headers of keys, and of the test keys of their source
	}
	return r.Path == "" || r.path().MatchString(s.file.Name)
}

// atKeyword adds the text around a keyword to its rule's span. Spans that touch are joined, so no text is read twice.
func (s *Scanner) atKeyword(k keyword, at int) {
	r := loadRules().rules[k.rule]
	if !s.uses(r) {
		return
	}
	near := span{max(at-contextBefore, 0), min(at+contextAfter, len(s.buffer))}
	if len(k.text) == 2 {
		near = s.wordAt(at, near) // so short a keyword is all over any text, and is part of the secret itself
	}
	if !r.run().isIn(s.buffer[near.start:near.end]) {
		return
	}
	if r.ID == "private-key" {
		near.end = min(at+maxSecretSize, len(s.buffer))
	}
	pending := &s.spans[k.rule]
	if pending.end > 0 && near.start > pending.end {
		s.applyRule(k.rule)
	}
	if pending.end == 0 {
		pending.start = near.start
	}
	if near.end >= pending.end {
		pending.end = s.pastWord(near.end)
	}
}

func (s *Scanner) wordAt(at int, within span) span {
	word := span{at, at}
	for word.start > within.start && s.buffer[word.start-1] > ' ' {
		word.start--
	}
	for word.end < within.end && s.buffer[word.end] > ' ' {
		word.end++
	}
	return word
}

// pastWord returns the offset just past the byte that follows the word at at. A span must include that byte, because a
// regex would take the end of the span for the end of the file.
func (s *Scanner) pastWord(at int) int {
	return min(s.wordAt(at, span{at, len(s.buffer)}).end+1, len(s.buffer))
}

func (s *Scanner) applyRule(i int) {
	r, pending := loadRules().rules[i], s.spans[i]
	s.spans[i] = span{}
	text := s.buffer[pending.start:pending.end]
	for _, groups := range r.regex().FindAllSubmatchIndex(text, -1) {
		at := pending.start + groups[0]
		if pending.start+groups[1] == chunkSize && at >= chunkSize-maxSecretSize {
			continue // it may be cut short, and the next chunk has it whole
		}
		h := hit{secret: r.secretIn(text, groups), match: text[nameStart(text, groups[0]):groups[1]], line: lineAround(text, groups[0], groups[1])}
		if s.file.InGit && !r.gitOnly && isObjectID(h.secret) || isInBase64(s.buffer[:at], h.secret) {
			continue
		}
		if r.accepts(h) {
			s.note(r.ID, r.class, at, h.secret)
		}
	}
}

// secretIn picks the rule's own group, or else the first that is not empty, or else the whole match.
func (r *rule) secretIn(text []byte, groups []int) []byte {
	for group := max(r.SecretGroup, 1); 2*group < len(groups); group++ {
		if start, end := groups[2*group], groups[2*group+1]; end > start {
			return text[start:end]
		}
	}
	return text[groups[0]:groups[1]]
}

// nameStart returns where the variable's name before a match starts, as the removed namePrefix would have matched it.
func nameStart(text []byte, at int) int {
	from := max(at-50, 0)
	return from + len(bytes.TrimRight(text[from:at], alphanumerics+"_.-"))
}

// lineAround returns the line that holds a match, cut to the usual context, because minified text is all one line.
func lineAround(text []byte, start, end int) []byte {
	before, after := text[max(start-contextBefore, 0):start], text[end-1:min(end+contextAfter, len(text))]
	after, _, _ = bytes.Cut(after, newline)
	return text[start-len(before)+bytes.LastIndexByte(before, '\n')+1 : end-1+len(after)]
}

func (r *rule) accepts(h hit) bool {
	if r.Entropy > 0 && entropy(h.secret) <= r.Entropy {
		return false
	}
	return !loadRules().placeholders.allows(h) && !slices.ContainsFunc(r.Allowlists, func(a *allowlist) bool { return a.allows(h) })
}

// entropy returns the Shannon entropy of text, in bits a byte.
func entropy(text []byte) (bits float64) {
	var counts [256]int
	for _, b := range text {
		counts[b]++
	}
	for _, count := range counts {
		if count > 0 {
			share := float64(count) / float64(len(text))
			bits -= share * math.Log2(share)
		}
	}
	return bits
}

// isObjectID reports whether text is 40 hex digits. In git's logs, such an id may stand beside a branch that is named
// after a provider.
func isObjectID(text []byte) bool {
	return len(text) == 40 && len(bytes.Trim(text, "0123456789abcdef")) == 0
}

const (
	alphanumerics = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
	base64Letters = alphanumerics + "+/\r\n"
)

// isInBase64 reports whether a match lies inside a block of base64, such as a certificate, where a provider's short
// prefix can appear by chance.
func isInBase64(before, secret []byte) bool {
	const line = 64
	if len(before) < line || len(bytes.Trim(secret, base64Letters)) > 0 {
		return false
	}
	before = before[len(before)-line:]
	return len(bytes.Trim(before, base64Letters)) == 0 && bytes.Count(before, newline) < 2
}
