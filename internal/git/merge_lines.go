package git

import (
	"bytes"
	"slices"
	"strings"
)

// mergeLines merges text in process when only one result is possible, since starting git costs more than the
// merge. Otherwise it returns ok == false, and the caller asks git.
//
// It cuts the three versions at the lines that each has exactly once, and merges
// piece by piece. That equals git's merge as long as no line has moved: then
// every shortest diff keeps those lines.
func mergeLines(base, ours, theirs []byte) (merged []byte, conflict, ok bool) {
	var versions [3][]string
	for i, data := range [][]byte{base, ours, theirs} {
		if bytes.IndexByte(data, 0) >= 0 {
			return nil, false, false
		}
		versions[i] = slices.Collect(strings.Lines(string(data)))
	}
	pieces, ok := cutAtUniqueLines(versions)
	if !ok || movesLines(pieces, 1) || movesLines(pieces, 2) {
		return nil, false, false
	}
	merged = make([]byte, 0, max(len(ours), len(theirs)))
	for _, p := range pieces {
		lines := p[1]
		switch {
		case slices.Equal(p[0], p[1]):
			lines = p[2]
		case !slices.Equal(p[0], p[2]) && !slices.Equal(p[1], p[2]):
			// This is certainly a conflict, unless a line that both sides keep separates their changes.
			return nil, true, !shareLine(p[0], p[1], p[2])
		case !slices.Equal(p[0], p[2]) && shareLine(p[0], p[1]):
			// The same result, which git may reach by two different diffs.
			return nil, false, false
		}
		for _, line := range lines {
			merged = append(merged, line...)
		}
	}
	return merged, false, true
}

// piece is the lines that base, ours and theirs have in one place.
type piece [3][]string

// cutAtUniqueLines splits base, ours and theirs at the lines that each has exactly once. It fails if those
// lines are not in the same order in all three.
func cutAtUniqueLines(versions [3][]string) (pieces []piece, ok bool) {
	type tally struct{ count, at [3]int32 }
	tallies, index := make([]tally, 0, len(versions[0])), make(map[string]int, len(versions[0]))
	for v, lines := range versions {
		for at, line := range lines {
			n, known := index[line]
			if !known && v > 0 {
				continue
			} else if !known {
				n, index[line] = len(tallies), len(tallies)
				tallies = append(tallies, tally{})
			}
			tallies[n].count[v]++
			tallies[n].at[v] = int32(at)
		}
	}
	var start [3]int32
	for _, t := range tallies {
		if t.count != [3]int32{1, 1, 1} {
			continue
		}
		var between, unique piece
		for v, lines := range versions {
			if t.at[v] < start[v] {
				return nil, false
			}
			between[v], unique[v] = lines[start[v]:t.at[v]], lines[t.at[v]:t.at[v]+1]
		}
		if t.at != start {
			pieces = append(pieces, between)
		}
		pieces = append(pieces, unique)
		start = [3]int32{t.at[0] + 1, t.at[1] + 1, t.at[2] + 1}
	}
	return append(pieces, piece{versions[0][start[0]:], versions[1][start[1]:], versions[2][start[2]:]}), true
}

// movesLines reports whether one side adds a line that it also removes.
func movesLines(pieces []piece, side int) bool {
	var removed, added []string
	for _, p := range pieces {
		was, is := p[0], p[side]
		for len(was) > 0 && len(is) > 0 && was[0] == is[0] {
			was, is = was[1:], is[1:]
		}
		for len(was) > 0 && len(is) > 0 && was[len(was)-1] == is[len(is)-1] {
			was, is = was[:len(was)-1], is[:len(is)-1]
		}
		removed, added = append(removed, was...), append(added, is...)
	}
	return shareLine(removed, added)
}

// shareLine reports whether some line is in all of the lists.
func shareLine(lists ...[]string) bool {
	seenIn := map[string]int{}
	for n, lines := range lists {
		for _, line := range lines {
			if seenIn[line] == n {
				seenIn[line]++
			}
			if seenIn[line] == len(lists) {
				return true
			}
		}
	}
	return false
}
