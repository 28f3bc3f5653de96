package landing

import (
	"cmp"
	"slices"
	"strings"

	"github.com/neutron/neutron/artifact"
)

// maxRenamePairs limits the content comparisons for one manifest. Above it, only renames
// without an edit are detected.
const maxRenamePairs = 1000 * 1000

// Renames returns the new name of each file that a manifest renames. As in git, a
// rename is a deleted file and a created one that have at least half of their
// bytes in common, and the most similar are paired first. read returns a file's
// bytes, or none if it is too large to compare.
func Renames(m *artifact.Manifest, read func(artifact.Content) ([]byte, error)) (map[artifact.Path]artifact.Path, error) {
	var deleted, created []*candidate
	for _, change := range m.Changes {
		if isText(change.Before) && !change.After.Exists() {
			deleted = append(deleted, &candidate{path: change.Path, content: change.Before})
		} else if isText(change.After) && !change.Before.Exists() {
			created = append(created, &candidate{path: change.Path, content: change.After})
		}
	}
	if pairs := len(deleted) * len(created); pairs > 0 && pairs <= maxRenamePairs {
		for _, file := range slices.Concat(deleted, created) {
			data, err := read(file.content)
			if err != nil {
				return nil, err
			}
			file.lines = map[string]int64{}
			for line := range strings.Lines(string(data)) {
				file.lines[line] += int64(len(line))
			}
		}
	}
	type pair struct {
		from, to        artifact.Path
		percent, suffix int
	}
	var pairs []pair
	for _, from := range deleted {
		for _, to := range created {
			if percent := similarity(from, to); percent >= 50 {
				pairs = append(pairs, pair{from.path, to.path, percent, commonSuffix(from.path, to.path)})
			}
		}
	}
	slices.SortStableFunc(pairs, func(a, b pair) int { return cmp.Or(b.percent-a.percent, b.suffix-a.suffix) })
	renames, taken := map[artifact.Path]artifact.Path{}, map[artifact.Path]bool{}
	for _, p := range pairs {
		if renames[p.from] == "" && !taken[p.to] {
			renames[p.from], taken[p.to] = p.to, true
		}
	}
	return renames, nil
}

type candidate struct {
	path    artifact.Path
	content artifact.Content
	lines   map[string]int64 // for each distinct line, the total size of its occurrences
}

// isText is true for a regular file that is not empty. Empty files would all match each
// other.
func isText(c artifact.Content) bool {
	return (c.Mode == artifact.Regular || c.Mode == artifact.Executable) && c.Size > 0
}

// similarity is the share of the larger file that both have, in percent.
func similarity(a, b *candidate) int {
	if a.content.Digest == b.content.Digest {
		return 100
	}
	var common int64
	for line, size := range a.lines {
		common += min(size, b.lines[line])
	}
	return min(99, int(100*common/max(a.content.Size, b.content.Size)))
}

func commonSuffix(a, b artifact.Path) int {
	n := 0
	for n < min(len(a), len(b)) && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	return n
}
