package artifact

import (
	"cmp"
	"slices"

	"github.com/neutron/neutron/internal/fault"
)

// The limits of one artifact.
const (
	MaxFileBytes  = 512 << 20 // one file, before or after
	MaxTotalBytes = 2 << 30   // all files after the change
	MaxChanges    = 100_000
)

// Changes is what happens to several paths, in byte order of those paths.
type Changes []Change

// Paths returns the paths, in order.
func (changes Changes) Paths() []Path {
	paths := make([]Path, len(changes))
	for i, change := range changes {
		paths[i] = change.Path
	}
	return paths
}

// Change returns what happens to path, if anything.
func (changes Changes) Change(path Path) (Change, bool) {
	i, found := slices.BinarySearchFunc(changes, path, func(c Change, p Path) int { return cmp.Compare(c.Path, p) })
	if !found {
		return Change{}, false
	}
	return changes[i], true
}

// Inverse returns the changes that take these back.
func (changes Changes) Inverse() Changes {
	inverse := make(Changes, len(changes))
	for i, change := range changes {
		inverse[i] = Change{Path: change.Path, Before: change.After, After: change.Before}
	}
	return inverse
}

// Validate checks the rules that hold whatever tree the changes are applied to:
// safe paths, no collisions, no submodule, and the limits.
func (changes Changes) Validate() error {
	for _, change := range changes {
		if change.Before.Mode == Submodule || change.After.Mode == Submodule {
			return fault.New(fault.ContainmentFailed, "%s is a submodule, which apply cannot move", change.Path).
				Next("leave the submodule out of the change")
		}
	}
	return changes.validate()
}

func (changes Changes) validate() error {
	if len(changes) == 0 {
		return fault.New(fault.InvalidInput, "the change changes nothing").
			Next("check that it is not in the working tree already")
	}
	if err := changes.CheckLimits(); err != nil {
		return err
	}
	for i, change := range changes {
		if _, err := ParsePath(string(change.Path)); err != nil {
			return err
		}
		_, name := change.Path.Split()
		switch {
		case i > 0 && changes[i-1].Path >= change.Path:
			return refuse("path %s is declared twice or out of order", change.Path)
		case change.Before == change.After:
			return refuse("path %s is declared but does not change", change.Path)
		case change.After.Mode == Symlink && (change.After.Size == 0 || change.After.Size > maxPathBytes):
			return refuse("the symlink %s has an empty or overlong target", change.Path)
		case change.After.Mode == Symlink && isGitmodules(name):
			return refuse("%s cannot be a symlink, because Git refuses that", change.Path)
		}
	}
	return changes.validateResults()
}

// CheckLimits is the part of Validate that goes by number and size alone.
func (changes Changes) CheckLimits() error {
	const hint = "split the change, or keep large files in Git LFS"
	if len(changes) > MaxChanges {
		return fault.New(fault.LimitExceeded, "the change has %d paths; the limit is %d", len(changes), MaxChanges).Next(hint)
	}
	var total int64
	for _, change := range changes {
		if max(change.Before.Size, change.After.Size) > MaxFileBytes {
			return fault.New(fault.LimitExceeded, "%s is over the limit of 512 MiB a file", change.Path).Next(hint)
		}
		total += change.After.Size
	}
	if total > MaxTotalBytes {
		return fault.New(fault.LimitExceeded, "the change is over the limit of 2 GiB a proposal").Next(hint)
	}
	return nil
}

// validateResults refuses files that could not all exist on every file system.
func (changes Changes) validateResults() error {
	results := make(map[string]Path, len(changes))
	for _, change := range changes {
		if !change.After.Exists() {
			continue
		}
		key := change.Path.Folded()
		if other, taken := results[key]; taken {
			return refuse("%s and %s differ only in case or Unicode form", other, change.Path)
		}
		results[key] = change.Path
	}
	for _, change := range changes {
		if !change.After.Exists() {
			continue
		}
		for parent := range change.Path.Parents() {
			if file, taken := results[parent.Folded()]; taken {
				return refuse("%s lies below %s, which the change makes a file or symlink", change.Path, file)
			}
		}
	}
	return nil
}

func refuse(format string, args ...any) error {
	return fault.New(fault.ContainmentFailed, format, args...).Next("correct the change and propose it again")
}
