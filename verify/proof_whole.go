package verify

import (
	"context"
	"maps"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
)

// completeReceipts adds steps for those changes of the proof's receipts that do not show in
// the landed tree, because the checker requires every receipt to be used whole.
func (p *prover) completeReceipts(ctx context.Context) error {
	for seen, count := map[artifact.ID]bool{}, -1; count != p.stepCount; {
		count = p.stepCount
		for _, a := range p.receipts() {
			if seen[a.ID] {
				continue
			}
			seen[a.ID] = true
			if err := p.completeReceipt(ctx, a); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *prover) completeReceipt(ctx context.Context, a *records) error {
	partMissing := false // once a part is missing, the costly search for the others cannot help
	for _, change := range a.Changes {
		if p.used[use{a.ID, change.Path}] || !p.needsProof(change.Path) || p.reasons[change.Path] != nil {
			continue
		}
		l, _ := a.linkTo(change.Path)
		if err := p.addMissingPart(ctx, l, !partMissing); isUnusable(err) {
			partMissing = true
		} else if err != nil {
			return err
		}
	}
	return nil
}

// receipts returns the artifacts that the steps use, in a fixed order.
func (p *prover) receipts() []*records {
	found := map[artifact.ID]*records{}
	for _, steps := range p.steps {
		for _, l := range linksOf(steps) {
			found[l.ID] = l.records
		}
	}
	all := make([]*records, 0, len(found))
	for _, id := range slices.Sorted(maps.Keys(found)) {
		all = append(all, found[id])
	}
	return all
}

// addMissingPart inserts l among its path's steps without changing their result.
func (p *prover) addMissingPart(ctx context.Context, l link, search bool) error {
	delta, err := p.evidence.change.deltaAt(l.Path)
	if err != nil {
		return err
	}
	if !delta.After.Exists() && l.isEdit() {
		if l, delta, err = p.followRenames(l, delta); err != nil {
			return err
		}
	}
	// If the landed or the base content already has the change, add a no-op step at that end.
	for i, content := range []git.Entry{delta.After, delta.Before} {
		merged, err := p.tryMerge(ctx, l.before(), content, l)
		if err == nil && merged == content {
			p.used[l.use()] = true
			p.insertStep(step{links: []link{l}, noop: true}, (1-i)*len(p.steps[l.landsAt]))
			return nil
		} else if err := ignoreUnusable(err); err != nil {
			return err
		}
	}
	if !search {
		return errNoMatch
	}
	return p.insertIntoChain(ctx, l, delta)
}

// followRenames moves l to the name that its file has in the landed tree, if any.
func (p *prover) followRenames(l link, delta git.Delta) (link, git.Delta, error) {
	names, err := p.laterNames(l.Path)
	if err != nil {
		return l, delta, err
	}
	for _, name := range names {
		if there, err := p.evidence.change.deltaAt(name.path); err != nil || there.After.Exists() {
			l.landsAt, l.via = name.path, name.via
			return l, there, err
		}
	}
	return l, delta, nil
}

// insertIntoChain reroutes a path's steps through l. It is for a squash in which other
// receipts reverted or overwrote l's change.
func (p *prover) insertIntoChain(ctx context.Context, l link, delta git.Delta) error {
	links := p.linksAt(l.Path)
	if err := links.readAll(); err != nil {
		return err
	}
	current := linksOf(p.steps[l.landsAt])
	if l.via != nil || slices.ContainsFunc(current, func(other link) bool { return other.via != nil || other.renamedFrom != "" }) {
		return errNoMatch
	}
	// Try to replace each chain of steps with a longer one that includes l. The last round
	// replaces nothing, and appends a chain that returns to its start.
	for start := 0; start <= len(current); {
		end, from, to := start, l.before(), l.before()
		for end < len(current) && (end == start || current[end].before() == to) {
			from, to, end = current[start].before(), current[end].after(), end+1
		}
		replaced := current[start:end]
		required := append(slices.DeleteFunc(slices.Clone(replaced), func(other link) bool { return !p.usesElsewhere(other) }), l)
		chain, err := links.byBefore.chainIncluding(from, to, required, func(other link) error {
			if other.in(replaced) {
				return nil
			}
			return p.usable(other)
		})
		var steps []step
		if err == nil {
			steps, err = p.stepsOf(ctx, delta, slices.Concat(current[:start], chain, current[end:]), false)
		}
		if err == nil {
			for _, other := range replaced {
				delete(p.used, other.use())
			}
			if len(current) > 0 {
				p.steps[l.landsAt] = nil
			}
			p.addSteps(steps)
		}
		if !isUnusable(err) {
			return err
		}
		start = max(end, start+1)
	}
	return errNoMatch
}

// usesElsewhere reports whether the proof has l's receipt on another path.
func (p *prover) usesElsewhere(l link) bool {
	return slices.ContainsFunc(l.Changes, func(c artifact.Change) bool { return c.Path != l.Path && p.used[use{l.ID, c.Path}] })
}
