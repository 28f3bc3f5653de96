package verify

import (
	"bytes"
	"errors"
	"hash/fnv"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
)

// pairDiff summarizes a change by pairs of adjacent lines. It maps the hash of each pair to
// the change in its count. A clean merge preserves a change's pairDiff, so comparing them
// shows which merges are worth trying. A pairDiff alone never lets anything land.
type pairDiff map[uint64]int

// diffPairs compares two files. The mode counts as one more pair, and the id stands in for
// the text of a submodule or a file that is too large to read.
func (r *storeReader) diffPairs(before, after git.Entry) (pairDiff, error) {
	key := [2]git.Entry{before, after}
	if known, found := r.pairDiffs[key]; found {
		return known, nil
	}
	f := pairDiff{}
	var texts [2][]byte
	for i, side := range key {
		if !side.Exists() {
			continue
		}
		f.add(hashOf([]byte(side.Mode)), 2*i-1)
		if side.Mode == artifact.Submodule {
			texts[i] = []byte(side.ID)
			continue
		}
		var err error
		if texts[i], err = r.merger.Read(side.ID); errors.Is(err, git.ErrTooLarge) {
			texts[i] = []byte(side.ID)
		} else if err != nil {
			return nil, err
		}
	}
	was, is := trimCommonLines(texts[0], texts[1])
	f.addPairs(was, -1)
	f.addPairs(is, +1)
	r.pairDiffs[key] = f
	return f, nil
}

func (r *storeReader) pairDiffOf(l link) (pairDiff, error) { return r.diffPairs(l.before(), l.after()) }

// pairDiffIfPresent returns nil for a link whose content is not in this clone.
func (r *storeReader) pairDiffIfPresent(l link) (pairDiff, error) {
	f, err := r.pairDiffOf(l)
	if errors.Is(err, git.ErrMissing) {
		return nil, nil
	}
	return f, err
}

// trimCommonLines removes the common prefix and suffix of two texts, but for a line of
// context.
func trimCommonLines(a, b []byte) (_, _ []byte) {
	start := 0
	for start < min(len(a), len(b)) && a[start] == b[start] {
		start++
	}
	start = bytes.LastIndexByte(a[:start], '\n')
	start = bytes.LastIndexByte(a[:max(start, 0)], '\n') + 1
	a, b = a[start:], b[start:]
	end := 0
	for end < min(len(a), len(b)) && a[len(a)-1-end] == b[len(b)-1-end] {
		end++
	}
	for range 3 { // the rest of a changed line, and two more: one may be shared with the start
		_, rest, _ := bytes.Cut(a[len(a)-end:], []byte("\n"))
		end = len(rest)
	}
	return a[:len(a)-end], b[:len(b)-end]
}

// addPairs adds count for each line pair of text. The start and the end count as lines.
func (f pairDiff) addPairs(text []byte, count int) {
	const mix = 0x9e3779b97f4a7c15
	var previous uint64
	for line := range bytes.Lines(text) {
		hash := hashOf(line)
		f.add((previous*mix>>7^previous)*mix^hash, count)
		previous = hash
	}
	f.add((previous*mix>>7^previous)*mix, count)
}

func hashOf(data []byte) uint64 {
	hash := fnv.New64a()
	hash.Write(data)
	return hash.Sum64()
}

func (f pairDiff) add(pair uint64, count int) {
	f[pair] += count
	if f[pair] == 0 {
		delete(f, pair)
	}
}

// shared counts the pairs that both changes add or both remove.
func (f pairDiff) shared(other pairDiff) (count int) {
	if len(other) < len(f) {
		f, other = other, f
	}
	for pair, n := range f {
		if n*other[pair] > 0 {
			count++
		}
	}
	return count
}

// overlaps reports whether two changes touch a common pair, whether they add or remove it.
func (f pairDiff) overlaps(other pairDiff) bool {
	for pair := range f {
		if other[pair] != 0 {
			return true
		}
	}
	return false
}

// added counts the pairs that f adds, and those of them that other adds too.
func (f pairDiff) added(other pairDiff) (all, inOther int) {
	for pair, n := range f {
		if n > 0 {
			all++
		}
		if n > 0 && other[pair] > 0 {
			inOther++
		}
	}
	return all, inOther
}
