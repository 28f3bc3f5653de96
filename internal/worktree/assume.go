package worktree

import (
	"context"
	"maps"
	"slices"

	"github.com/neutron/neutron/artifact"
)

// Assume makes the tree answer as if the changes had been made, on top of any that it assumes already. It
// does not check their before-content.
func (t *Tree) Assume(ctx context.Context, changes []artifact.Change) error {
	t.assumed = Compose(t.assumed, changes)
	if t.bind != artifact.BindTree || !ChangesIgnoreRules(changes) {
		return nil
	}
	rules := changedRules(t.assumed, ignoreName)
	maps.Copy(rules, changedRules(changes, ignoreName)) // they may take an assumed edit back
	_, err := t.ignoreUnder(ctx, rules, nil)
	return err
}

// Assumed returns the net change that the tree takes as made.
func (t *Tree) Assumed() []artifact.Change { return t.assumed }

// assumes reports whether an assumed change leaves a file at or below path.
func (t *Tree) assumes(path artifact.Path) bool {
	if change, found := t.assumed.Change(path); found {
		return change.After.Exists()
	}
	return slices.ContainsFunc(t.assumed, func(c artifact.Change) bool { return c.After.Exists() && path.Holds(c.Path) })
}

// ChangesIgnoreRules reports whether the changes can alter which other files a
// tree state covers.
func ChangesIgnoreRules(changes []artifact.Change) bool {
	return len(changedRules(changes, ignoreName)) > 0
}

// Compose returns the net effect of two lists of changes, one after the other.
func Compose(first, second []artifact.Change) []artifact.Change {
	net := make(map[artifact.Path]artifact.Change, len(first)+len(second))
	for _, change := range slices.Concat(first, second) {
		if earlier, found := net[change.Path]; found {
			change.Before = earlier.Before
		}
		net[change.Path] = change
	}
	var changes []artifact.Change
	for _, path := range slices.Sorted(maps.Keys(net)) {
		if change := net[path]; change.Before != change.After {
			changes = append(changes, change)
		}
	}
	return changes
}
