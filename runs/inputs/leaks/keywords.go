package leaks

import "bytes"

// keyword is a text, in any letter case, that stands in or beside each match of a rule.
type keyword struct {
	text []byte
	rule int
}

// keywordIndex finds all keywords in one pass, by the low five bits of three bytes in a row.
// Those bits are the same in both letter cases, and the table is small enough to stay in the CPU's cache.
type keywordIndex struct {
	bucketOf [1 << 15]uint16
	buckets  [][]keyword // the first is empty
}

func nextTrigram(trigram uint, b byte) uint { return (trigram<<5 | uint(b&31)) & (1<<15 - 1) }

func indexKeywords(rules []*rule) *keywordIndex {
	index := &keywordIndex{buckets: make([][]keyword, 1)}
	for i, r := range rules {
		for _, text := range r.Keywords {
			pair := nextTrigram(nextTrigram(0, text[0]), text[1])
			for third := range byte(32) {
				if len(text) == 2 || text[2]&31 == third {
					index.add(nextTrigram(pair, third), keyword{[]byte(text), i})
				}
			}
		}
	}
	return index
}

func (x *keywordIndex) add(trigram uint, k keyword) {
	if x.bucketOf[trigram] == 0 {
		x.bucketOf[trigram] = uint16(len(x.buckets))
		x.buckets = append(x.buckets, nil)
	}
	bucket := x.bucketOf[trigram]
	x.buckets[bucket] = append(x.buckets[bucket], k)
}

// find calls found, in order, for each keyword that starts in text[from:to].
func (x *keywordIndex) find(text []byte, from, to int, found func(k keyword, at int)) {
	var trigram uint
	for i, b := range text[from:min(to+2, len(text))] {
		trigram = nextTrigram(trigram, b)
		bucket := x.bucketOf[trigram]
		if bucket == 0 || i < 2 {
			continue
		}
		at := from + i - 2
		for _, k := range x.buckets[bucket] {
			if end := at + len(k.text); end <= len(text) && bytes.EqualFold(text[at:end], k.text) {
				found(k, at)
			}
		}
	}
}
