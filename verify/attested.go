package verify

import (
	"context"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
)

// An attested receipt approves a net change, so it can explain commits that it
// does not match one by one. A span is the commits from one tree to another
// that differ by just that change. The attested range is the first guess; after
// a rebase the span is found by content.

// maxSpanGuesses bounds the search for one attestation's span.
const maxSpanGuesses = 256

type span struct{ from, to artifact.ObjectID }

// coverByAttestation passes commit i, and its neighbours, if they form a span.
func (w *walk) coverByAttestation(ctx context.Context, i int) error {
	candidates, err := w.attestationsNear(i)
	if err != nil {
		return err
	}
	for _, guess := range []func(*applied, int) ([]span, error){w.spanAsAttested, w.spansByContent} {
		for _, a := range candidates {
			spans, err := guess(a, i)
			if err != nil {
				return err
			}
			for _, s := range spans {
				if err := w.cover(ctx, i, a, s); !isUnusable(err) {
					return err
				}
			}
		}
	}
	return nil
}

// attestationsNear returns the standing attestations of paths that commit i, or
// a commit close to it, changes. The commit's own changes may be undone later in
// the span, and so be no part of the net change.
func (w *walk) attestationsNear(i int) ([]*applied, error) {
	const reach = 100
	var found []*applied
	seen, asked := map[artifact.ID]bool{}, map[artifact.Path]bool{}
	for _, commit := range slices.Concat(w.commits[i:min(i+reach, len(w.commits))], w.commits[max(i-reach, 0):i]) {
		deltas, err := w.changesOf(commit)
		if err != nil {
			return nil, err
		}
		for _, delta := range deltas {
			if asked[delta.Path] {
				continue
			}
			asked[delta.Path] = true
			attested, err := w.ledger.attestationsOf(delta.Path)
			if err != nil {
				return nil, err
			}
			for _, l := range attested {
				if !seen[l.ID] && w.ledger.flaw(w.judgedBy[i], l.applied) == nil {
					found = append(found, l.applied)
				}
				seen[l.ID] = true
			}
		}
	}
	return found, nil
}

func (w *walk) spanAsAttested(a *applied, i int) ([]span, error) {
	if _, inRange := w.position[a.Head]; !inRange || !w.reaches(a.Head, w.commits[i].ID) {
		return nil, nil
	}
	return []span{{a.Base, a.Head}}, nil
}

// spansByContent pairs commits before and after i whose trees differ in a's
// paths alone. The earliest end comes first.
func (w *walk) spansByContent(a *applied, i int) ([]span, error) {
	const reach = 250
	without := make(map[string]git.Entry, len(a.Changes))
	for _, change := range a.Changes {
		without[string(change.Path)] = git.Entry{}
	}
	rest := func(id artifact.ObjectID) (artifact.ObjectID, error) {
		commit, err := w.repo.ReadCommit(id)
		if err != nil {
			return "", err
		}
		return w.repo.NewBatch().EditTree(commit.Tree, without) // hashed, and never stored
	}
	near := w.commits[max(i-reach, 0):min(i+reach, len(w.commits))]
	starts, known := map[artifact.ObjectID][]artifact.ObjectID{}, map[artifact.ObjectID]bool{}
	for _, commit := range near {
		for _, id := range commit.Parents {
			// A start after commit i can only be on a branch that is merged in later.
			if at, inRange := w.position[id]; known[id] || inRange && at >= i && w.linear {
				continue
			}
			key, err := rest(id)
			if err != nil {
				return nil, err
			}
			starts[key], known[id] = append(starts[key], id), true
		}
	}
	var spans []span
	for _, commit := range w.commits[i:min(i+reach, len(w.commits))] {
		key, err := rest(commit.ID)
		if err != nil {
			return nil, err
		}
		for _, start := range slices.Backward(starts[key]) {
			if start != commit.ID {
				spans = append(spans, span{start, commit.ID})
			}
		}
	}
	return slices.DeleteFunc(spans[:min(len(spans), maxSpanGuesses)], w.endsTwice), nil
}

// endsTwice reports whether a span reached its last tree before its end. It
// would let one attestation cover its change, a revert, and the change again.
func (w *walk) endsTwice(s span) bool {
	last := w.position[s.to]
	return slices.ContainsFunc(w.commits[:last], func(c git.Commit) bool {
		return c.Tree == w.commits[last].Tree && w.reaches(s.to, c.ID) && !w.reaches(s.from, c.ID)
	})
}

// cover passes the commits of a span that holds commit i, if a explains its net change.
func (w *walk) cover(ctx context.Context, i int, a *applied, s span) error {
	deltas, err := w.repo.DiffCommits(s.from, s.to)
	if err != nil {
		return unusable{} // the attested base may not be in this clone
	}
	policy := w.judgedBy[i]
	deltas = slices.DeleteFunc(deltas, func(d git.Delta) bool { return !policy.Governs(d.Path) })
	links, carried, err := w.match(ctx, a, deltas)
	if err != nil {
		return err
	}
	for _, change := range a.Changes {
		if holds, err := w.holds(ctx, s.to, link{a, &change}); err != nil {
			return err
		} else if !holds && policy.Governs(change.Path) {
			return unusable{}
		}
	}
	ids, err := w.repo.Commits(ctx, s.from, s.to)
	if err != nil {
		return err
	}
	if len(links) == 0 || !slices.Contains(ids, w.commits[i].ID) || s.from != "" && !w.reaches(s.to, s.from) {
		return unusable{}
	}
	// A merge inside the span could drop what it merges and leave the net change
	// the same. So the span may hold none of the base's commits, and merges only
	// where the reviewer saw those very commits.
	inside := make(map[artifact.ObjectID]bool, len(ids))
	for _, id := range ids {
		at, inRange := w.position[id]
		if inside[id] = true; !inRange || len(w.commits[at].Parents) > 1 && (s.from != a.Base || !w.ledger.reaches(a.Head, id)) {
			return unusable{}
		}
	}
	// A policy change inside the span counts after it, so a is judged without one.
	first := slices.IndexFunc(w.commits, func(c git.Commit) bool { return inside[c.ID] })
	if before := w.judgedBy[first]; before != nil {
		policy = before
	}
	if at, inRange := w.position[s.from]; inRange && w.leaves[at] != nil {
		policy = w.leaves[at]
	}
	if err := w.ledger.flaw(policy, a); err != nil {
		return err
	}
	last, after := w.position[s.to], policy
	for n, l := range links {
		if err := w.unspent(ctx, l, last, inside); err != nil {
			return err
		}
		if l.Path == PolicyPath {
			if after, err = w.amend(ctx, policy, deltas[n]); err != nil {
				return err
			}
		}
	}

	for _, l := range links {
		w.used[l.use()] = append(w.used[l.use()], s.to)
	}
	for _, id := range ids {
		at := w.position[id]
		w.judgedBy[at], w.leaves[at] = policy, policy
		// What the attestation covers needs no other receipt, nor the rest of one.
		report := &w.report.Commits[at]
		*report = CommitReport{Commit: id, Subject: report.Subject, Verdict: Attested, Artifacts: []artifact.ID{a.ID}}
	}
	w.leaves[last], w.report.Commits[last].Carried = after, carried
	return nil
}

// match returns a's link for each delta, if each is that link or carries it.
func (w *walk) match(ctx context.Context, a *applied, deltas []git.Delta) (links []link, carried []artifact.Path, err error) {
	for _, delta := range deltas {
		l, declared := a.linkTo(delta.Path)
		if !declared {
			return nil, nil, unusable{}
		}
		found := explanation{links: []link{l}}
		if found.carried = git.EntryOf(l.Before) != delta.Before; found.carried {
			carried = append(carried, delta.Path)
		}
		if result, err := w.ledger.merge(ctx, delta.Before, found.links); err != nil {
			return nil, nil, err
		} else if result != delta.After {
			return nil, nil, unusable{}
		}
		if err := w.ledger.confirm(found, delta); err != nil {
			return nil, nil, err
		}
		links = append(links, l)
	}
	return links, carried, nil
}
