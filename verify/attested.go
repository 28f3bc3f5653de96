package verify

import (
	"context"
	"errors"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
)

// run is commits whose net change is an attested one. The attestation explains
// them together, though it does not match them one by one.
type run struct {
	*applied
	from    artifact.ObjectID
	members []*node // parents first
	steps   []step  // that explain the net change, once it is accepted
}

func (r *run) end() *node { return r.members[len(r.members)-1] }

// asSigned reports whether these are the very commits that were attested.
func (r *run) asSigned() bool { return r.end().ID == r.Head && r.from == r.Base }

// isMerged reports whether the attested change is that of merging the run into a
// commit outside its history. So attest describes a branch with several merge bases.
func (r *run) isMerged() bool { return r.from != "" && !buildsOn(r.members, r.from) }

// runFinder finds the runs of a range. It looks only where a commit has a change
// that no receipt matches exactly.
type runFinder struct {
	*walk
	asked        map[artifact.Path]bool
	seen         map[artifact.ID]bool
	attestations []*applied
	byTree       map[artifact.ObjectID][]*node
	signed       map[*node][]*run // the runs that start where they were attested, by each member
	triedSigned  map[*node]bool
	scanned      map[*node]bool
	pairs        map[artifact.ID]footprint
	foreign      map[foreignKey]uint64
}

func newRunFinder(w *walk) *runFinder {
	return &runFinder{
		walk: w, asked: map[artifact.Path]bool{}, seen: map[artifact.ID]bool{}, signed: map[*node][]*run{},
		triedSigned: map[*node]bool{}, scanned: map[*node]bool{}, pairs: map[artifact.ID]footprint{}, foreign: map[foreignKey]uint64{},
	}
}

// cover passes commit n and its neighbours, if they form a run.
func (f *runFinder) cover(ctx context.Context, n *node) error {
	if err := f.coverAsSigned(ctx, n); err != nil || n.run != nil || n.ID == "" {
		return err
	}
	return f.coverAsCopy(ctx, n)
}

// coverAsSigned is cover for runs that lead from the attested base to the attested tree.
func (f *runFinder) coverAsSigned(ctx context.Context, n *node) error {
	if f.triedSigned[n] || n.ID == "" {
		return nil
	}
	f.triedSigned[n] = true
	if err := f.discover(n); err != nil {
		return err
	}
	for _, r := range f.signed[n] {
		if err := f.accept(ctx, n, r); !isUnusable(err) {
			return err
		}
	}
	return nil
}

// discover reads the attestations of the paths that n, or a commit close to it,
// changes. Its own changes may be undone later in the run, and so be no part of
// the net change.
func (f *runFinder) discover(n *node) error {
	const reach = 100
	for _, near := range slices.Concat(f.nodes[n.at:min(n.at+reach, len(f.nodes))], f.nodes[max(n.at-reach, 0):n.at]) {
		if f.scanned[near] {
			continue
		}
		f.scanned[near] = true
		for _, delta := range near.changes {
			if err := f.discoverAt(delta.Path); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *runFinder) discoverAt(path artifact.Path) error {
	if f.asked[path] {
		return nil
	}
	f.asked[path] = true
	names, err := f.formerNames(path)
	if err != nil {
		return err
	}
	for _, name := range append([]alias{{path: path}}, names...) {
		for _, l := range f.trail(name.path).links {
			if !l.isAttested() || f.seen[l.ID] {
				continue
			}
			f.seen[l.ID], f.attestations = true, append(f.attestations, l.applied)
			if err := f.noteSignedRuns(l.applied); err != nil {
				return err
			}
		}
	}
	return nil
}

// noteSignedRuns finds the commits that a was signed for, or others that lead from
// the same base to the same tree, as after rewording.
func (f *runFinder) noteSignedRuns(a *applied) error {
	ends, membersOf := []*node{f.byID[a.Head]}, f.exclusive
	if ends[0] == nil {
		head, err := f.graph.Commit(a.Head)
		if errors.Is(err, git.ErrMissing) {
			return nil
		} else if err != nil {
			return err
		}
		ends, membersOf = f.nodesWithTree(head.Tree), f.between
	}
	for _, end := range ends {
		members, err := membersOf(a.Base, end)
		if err != nil {
			return err
		}
		r := &run{applied: a, from: a.Base, members: members}
		for _, n := range members {
			f.signed[n] = append(f.signed[n], r)
		}
	}
	return nil
}

func (f *runFinder) nodesWithTree(tree artifact.ObjectID) []*node {
	if f.byTree == nil {
		f.byTree = map[artifact.ObjectID][]*node{}
		for _, n := range f.nodes {
			f.byTree[n.Tree] = append(f.byTree[n.Tree], n)
		}
	}
	return f.byTree[tree]
}

// accept passes the commits of a run that holds commit n, if the attestation
// explains its net change. Otherwise the error is unusable.
func (w *walk) accept(ctx context.Context, n *node, r *run) error {
	// A policy change inside the run counts after it, so the run is judged without one.
	policy := w.policyFor(r.members[0], r.from)
	if r.isMerged() {
		policy = w.policyFor(r.members[0], r.members[0].firstParent())
	}
	if err := w.flaw(policy, r.applied, ""); err != nil {
		return err
	}
	if err := w.checkShape(r); err != nil {
		return err
	}
	change, steps, err := w.match(ctx, policy, r)
	if err != nil {
		return err
	}
	replays, twin := r.end().replays, false
	for _, l := range linksOf(steps) {
		other, err := w.unspent(ctx, l, r.end(), r.members...)
		if r.end().replays = replays; err != nil {
			n.replays = true
			return err
		}
		twin = twin || other
	}
	// A state inside a run is one that nobody approved. A pusher must not make
	// such states at will, and then build on them.
	if !r.asSigned() && r.isLeftEarly() && (twin || slices.ContainsFunc(r.members, func(m *node) bool { return len(strays(policy, m, steps)) > 0 })) {
		return errNoMatch
	}
	after := policy
	if delta, err := change.at(PolicyPath); err != nil {
		return err
	} else if delta.Before != delta.After {
		own := slices.DeleteFunc(slices.Clone(steps), func(s step) bool { return s.path() != PolicyPath })
		if after, err = w.policyAfter(ctx, r.members[0], policy, delta, own); err != nil {
			return err
		}
	}
	w.record(r, policy, after, steps)
	return nil
}

// checkShape refuses copies of the attested commits that could hide a change from
// the net one.
func (w *walk) checkShape(r *run) error {
	if r.asSigned() {
		return nil
	}
	for _, n := range r.members {
		// One attestation would cover its change, a revert, and the change again.
		if n != r.end() && n.Tree == r.end().Tree {
			return errNoMatch
		}
		// A merge could drop what it merges, so the reviewer must have seen that very commit.
		if n.isMerge() {
			if seen, err := w.isAncestor(n.ID, r.Head); !seen {
				return orNoMatch(err)
			}
		}
	}
	return nil
}

func (w *walk) netChange(ctx context.Context, r *run) (treeChange, error) {
	from, err := w.graph.Commit(r.from)
	if err != nil {
		return treeChange{}, err
	}
	change := treeChange{repo: w.repo, before: from.Tree, when: r.Time}
	if !r.isMerged() {
		change.deltas, err = w.repo.DiffTrees(from.Tree, r.end().Tree)
		return change, err
	}
	merge, err := w.mergeInto(ctx, r.from, r.end().ID)
	if change.deltas = merge.Changes; err != nil || len(merge.Conflicts) > 0 {
		return change, orNoMatch(err)
	}
	return change, nil
}

// match returns the run's net change, and the steps by which the attestation explains it.
func (w *walk) match(ctx context.Context, policy *Policy, r *run) (change treeChange, steps []step, err error) {
	if change, err = w.netChange(ctx, r); err != nil {
		return change, nil, err
	}
	own := vetter(func(l link) error { return w.stands(policy, l) }).only(func(l link) bool { return l.ID == r.ID })
	explained := map[artifact.Path]bool{}
	for _, delta := range inOrderToExplain(change.deltas) {
		if !policy.Governs(delta.Path) || explained[delta.Path] {
			continue
		}
		l, declared := r.linkTo(delta.Path)
		found := exactSteps([]link{l})
		if !declared || l.before() != delta.Before || l.after() != delta.After {
			if found, err = w.explain(ctx, change, delta, own); err != nil {
				return change, nil, err
			}
		}
		if err := w.confirm(found); err != nil {
			return change, nil, err
		}
		for _, s := range found {
			explained[s.path()] = true
			for _, u := range s.links[0].uses() {
				explained[u.path] = true
			}
		}
		steps = append(steps, found...)
	}
	for _, declared := range r.Changes {
		if l, _ := r.linkTo(declared.Path); policy.Governs(l.Path) && !explained[l.Path] {
			if state, err := w.effectIn(ctx, r.end().ID, l); err != nil || state != contained {
				return change, nil, orNoMatch(err)
			}
		}
	}
	if len(steps) == 0 {
		return change, nil, errNoMatch
	}
	return change, steps, nil
}

// isLeftEarly reports whether a commit outside the run builds on one before its end.
func (r *run) isLeftEarly() bool {
	return slices.ContainsFunc(r.members[:len(r.members)-1], func(n *node) bool {
		return slices.ContainsFunc(n.children, func(child *node) bool { return !slices.Contains(r.members, child) })
	})
}

// strays returns n's changes to governed paths that none of a run's steps touch.
func strays(policy *Policy, n *node, steps []step) []git.Delta {
	if n.isMerge() {
		return nil
	}
	attested := map[artifact.Path]bool{}
	for _, l := range linksOf(steps) {
		attested[l.at], attested[l.renamedFrom] = true, true
	}
	return slices.DeleteFunc(slices.Clone(n.changes), func(d git.Delta) bool { return attested[d.Path] || !policy.Governs(d.Path) })
}

// record gives the commits of a run their verdict. What the attestation covers
// needs no other receipt, nor the rest of one.
func (w *walk) record(r *run, policy, after *Policy, steps []step) {
	for _, n := range r.members {
		if n.run == nil || slices.Contains(r.members, n.run.members[0]) {
			n.steps = nil
		}
		n.run, n.judgedBy, n.leaves, n.replays = r, policy, policy, false
		n.report = CommitReport{Commit: n.ID, Subject: n.report.Subject, Verdict: Attested, Artifacts: []artifact.ID{r.ID}}
	}
	end := r.end()
	end.leaves, r.steps = after, steps
	w.markUsed(end, steps)
	for _, s := range steps {
		if s.merged {
			end.report.Carried = append(end.report.Carried, s.path())
		}
	}
}
