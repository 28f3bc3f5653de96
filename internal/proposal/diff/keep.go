package diff

import (
	"cmp"
	"slices"
	"strings"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
)

// Keep returns the content of an edited file with only some of its hunks made.
// It compares nothing again: a span says which old lines give way to which new
// ones, so the result is what the reviewer chose however the diff was cut.
func Keep(store Blobs, change artifact.Change, hunks []Span) ([]byte, error) {
	const hint = "keep the whole file, or leave it out"
	if !editsFile(change) {
		return nil, fault.New(fault.InvalidInput, "the change to %s cannot be divided into hunks", change.Path).Next(hint)
	}
	before, after, err := sides(store, change)
	if err != nil {
		return nil, err
	}
	kept, ok := splice(string(before), string(after), hunks)
	if !ok {
		return nil, fault.New(fault.InvalidInput, "the chosen hunks do not fit %s", change.Path).Next(hint)
	}
	return []byte(kept), nil
}

func splice(before, after string, hunks []Span) (string, bool) {
	oldLines, newLines := slices.Collect(strings.Lines(before)), slices.Collect(strings.Lines(after))
	within := func(start, count, from, end int) bool { return start >= from && count >= 0 && count <= end-start }
	var lines []string
	oldAt, newAt := 0, 0
	for _, h := range slices.SortedFunc(slices.Values(hunks), func(a, b Span) int { return cmp.Compare(a.OldStart, b.OldStart) }) {
		if !within(h.OldStart, h.OldCount, oldAt, len(oldLines)) || !within(h.NewStart, h.NewCount, newAt, len(newLines)) {
			return "", false
		}
		lines = append(lines, oldLines[oldAt:h.OldStart]...)
		oldAt, newAt = h.OldStart+h.OldCount, h.NewStart+h.NewCount
		lines = append(lines, newLines[h.NewStart:newAt]...)
	}
	lines = append(lines, oldLines[oldAt:]...)
	// Two lines must not fuse into one that neither side has.
	fuses := slices.ContainsFunc(lines[:max(len(lines)-1, 0)], func(line string) bool { return !strings.HasSuffix(line, "\n") })
	return strings.Join(lines, ""), !fuses
}
