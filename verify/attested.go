package verify

import (
	"context"
	"errors"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
)

// attestedRun is a series of commits whose net change equals an attested change. The
// attestation explains them as a group, not one by one.
type attestedRun struct {
	*records
	from    artifact.ObjectID
	commits []*node // parents first
	steps   []step  // explain the net change; set when the run is accepted
}

func (r *attestedRun) end() *node { return r.commits[len(r.commits)-1] }

// isOriginal reports whether these are the attested commits, and not a rewritten copy.
func (r *attestedRun) isOriginal() bool { return r.end().ID == r.Head && r.from == r.Base }

// attestsMerge reports whether the attested change is the result of merging the run into a
// commit outside its history. attest records that for a branch with several merge bases.
func (r *attestedRun) attestsMerge() bool { return r.from != "" && !buildsOn(r.commits, r.from) }

// runFinder finds the attested runs of a range. It is asked only about commits with a
// change that no receipt matches exactly.
type runFinder struct {
	*walk
	loadedPaths  map[artifact.Path]bool
	seen         map[artifact.ID]bool
	attestations []*records
	byTree       map[artifact.ObjectID][]*node
	signed       map[*node][]*attestedRun // by commit, the runs that start at their attested base
	triedSigned  map[*node]bool
	scanned      map[*node]bool
	pairs        map[artifact.ID]pairDiff
	otherSums    map[otherSumKey]uint64
}

func newRunFinder(w *walk) *runFinder {
	return &runFinder{
		walk: w, loadedPaths: map[artifact.Path]bool{}, seen: map[artifact.ID]bool{}, signed: map[*node][]*attestedRun{},
		triedSigned: map[*node]bool{}, scanned: map[*node]bool{}, pairs: map[artifact.ID]pairDiff{}, otherSums: map[otherSumKey]uint64{},
	}
}

// findRun looks for an attested run that includes n, and marks its commits as attested.
func (f *runFinder) findRun(ctx context.Context, n *node) error {
	if err := f.findSignedRun(ctx, n); err != nil || n.run != nil || n.ID == "" {
		return err
	}
	return f.findRebasedRun(ctx, n)
}

// findSignedRun is findRun for runs that lead from the attested base to the attested tree.
func (f *runFinder) findSignedRun(ctx context.Context, n *node) error {
	if f.triedSigned[n] || n.ID == "" {
		return nil
	}
	f.triedSigned[n] = true
	if err := f.loadAttestationsNear(n); err != nil {
		return err
	}
	for _, r := range f.signed[n] {
		if err := f.acceptRun(ctx, n, r); !isUnusable(err) {
			return err
		}
	}
	return nil
}

// loadAttestationsNear loads the attestations of the paths that n and the commits near it
// change. n's paths alone are not enough: a later commit of the run may revert them, so
// that the attestation does not list them.
func (f *runFinder) loadAttestationsNear(n *node) error {
	const distance = 100
	for _, near := range slices.Concat(f.nodes[n.index:min(n.index+distance, len(f.nodes))], f.nodes[max(n.index-distance, 0):n.index]) {
		if f.scanned[near] {
			continue
		}
		f.scanned[near] = true
		for _, delta := range near.changes {
			if err := f.loadAttestationsOf(delta.Path); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *runFinder) loadAttestationsOf(path artifact.Path) error {
	if f.loadedPaths[path] {
		return nil
	}
	f.loadedPaths[path] = true
	names, err := f.formerNames(path)
	if err != nil {
		return err
	}
	for _, name := range append([]otherName{{path: path}}, names...) {
		for _, l := range f.linksAt(name.path).loaded {
			if !l.isAttested() || f.seen[l.ID] {
				continue
			}
			f.seen[l.ID] = true
			f.attestations = append(f.attestations, l.records)
			if err := f.addSignedRuns(l.records); err != nil {
				return err
			}
		}
	}
	return nil
}

// addSignedRuns records the commits that a attests as a candidate run. If they are not in
// the range, it records others with the same base and final tree, as after rewording.
func (f *runFinder) addSignedRuns(a *records) error {
	ends, commitsOf := []*node{f.byID[a.Head]}, f.revList
	if ends[0] == nil {
		head, err := f.graph.Commit(a.Head)
		if errors.Is(err, git.ErrMissing) {
			return nil
		} else if err != nil {
			return err
		}
		ends, commitsOf = f.nodesWithTree(head.Tree), f.revListFromAncestor
	}
	for _, end := range ends {
		commits, err := commitsOf(a.Base, end)
		if err != nil {
			return err
		}
		r := &attestedRun{records: a, from: a.Base, commits: commits}
		for _, n := range commits {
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

// acceptRun marks the commits of r, which includes n, as attested if the attestation
// explains their net change. Otherwise it returns an unusable error.
func (w *walk) acceptRun(ctx context.Context, n *node, r *attestedRun) error {
	// The run is checked under the policy before it. Its own policy change counts afterwards.
	policy := w.policyFor(r.commits[0], r.from)
	if r.attestsMerge() {
		policy = w.policyFor(r.commits[0], r.commits[0].firstParent())
	}
	if err := w.validate(policy, r.records, ""); err != nil {
		return err
	}
	if err := w.checkCopy(r); err != nil {
		return err
	}
	change, steps, err := w.explainRun(ctx, policy, r)
	if err != nil {
		return err
	}
	usesSpent, duplicate := r.end().usesSpent, false
	for _, l := range linksOf(steps) {
		other, err := w.checkUnspent(ctx, l, r.end(), r.commits...)
		r.end().usesSpent = usesSpent
		if err != nil {
			n.usesSpent = true
			return err
		}
		duplicate = duplicate || other
	}
	// Nobody approved the trees in the middle of a run, so a pusher must not be able to invent
	// one in a copy of the run and branch from it.
	if !r.isOriginal() && r.hasBranchBeforeEnd() && (duplicate || slices.ContainsFunc(r.commits, func(m *node) bool { return len(unattestedChanges(policy, m, steps)) > 0 })) {
		return errNoMatch
	}
	after := policy
	if delta, err := change.deltaAt(PolicyPath); err != nil {
		return err
	} else if delta.Before != delta.After {
		own := slices.DeleteFunc(slices.Clone(steps), func(s step) bool { return s.path() != PolicyPath })
		if after, err = w.policyAfter(ctx, r.commits[0], policy, delta, own); err != nil {
			return err
		}
	}
	w.markAttested(r, policy, after, steps)
	return nil
}

// checkCopy refuses a copy of the attested commits whose net change could hide another
// change.
func (w *walk) checkCopy(r *attestedRun) error {
	if r.isOriginal() {
		return nil
	}
	for _, n := range r.commits {
		// Otherwise one attestation would cover its change, a revert, and the change again.
		if n != r.end() && n.Tree == r.end().Tree {
			return errNoMatch
		}
		// A merge can drop one parent's changes, so it must be one of the attested commits.
		if n.isMerge() {
			if seen, err := w.isAncestor(n.ID, r.Head); !seen {
				return orNoMatch(err)
			}
		}
	}
	return nil
}

func (w *walk) netChange(ctx context.Context, r *attestedRun) (treeChange, error) {
	from, err := w.graph.Commit(r.from)
	if err != nil {
		return treeChange{}, err
	}
	change := treeChange{repo: w.repo, before: from.Tree, time: r.Time}
	if !r.attestsMerge() {
		change.deltas, err = w.repo.DiffTrees(from.Tree, r.end().Tree)
		return change, err
	}
	merge, err := w.mergeInto(ctx, r.from, r.end().ID)
	change.deltas = merge.Changes
	if err != nil || len(merge.Conflicts) > 0 {
		return change, orNoMatch(err)
	}
	return change, nil
}

// explainRun returns the run's net change, and the attestation's steps that explain it.
func (w *walk) explainRun(ctx context.Context, policy *Policy, r *attestedRun) (change treeChange, steps []step, err error) {
	if change, err = w.netChange(ctx, r); err != nil {
		return change, nil, err
	}
	own := linkFilter(func(l link) error { return w.validateLink(policy, l) }).only(func(l link) bool { return l.ID == r.ID })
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
		if err := w.checkDigests(found); err != nil {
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

// hasBranchBeforeEnd reports whether a commit other than the last has a child outside the
// run.
func (r *attestedRun) hasBranchBeforeEnd() bool {
	return slices.ContainsFunc(r.commits[:len(r.commits)-1], func(n *node) bool {
		return slices.ContainsFunc(n.children, func(child *node) bool { return !slices.Contains(r.commits, child) })
	})
}

// unattestedChanges returns n's changes to governed paths that none of the steps touch.
func unattestedChanges(policy *Policy, n *node, steps []step) []git.Delta {
	if n.isMerge() {
		return nil
	}
	attested := map[artifact.Path]bool{}
	for _, l := range linksOf(steps) {
		attested[l.landsAt], attested[l.renamedFrom] = true, true
	}
	return slices.DeleteFunc(slices.Clone(n.changes), func(d git.Delta) bool { return attested[d.Path] || !policy.Governs(d.Path) })
}

// markAttested gives the commits of a run the verdict Attested. It discards the steps found
// for them earlier, since the attestation replaces those receipts.
func (w *walk) markAttested(r *attestedRun, policy, after *Policy, steps []step) {
	for _, n := range r.commits {
		if n.run == nil || slices.Contains(r.commits, n.run.commits[0]) {
			n.steps = nil
		}
		n.run, n.policy, n.childPolicy, n.usesSpent = r, policy, policy, false
		n.report = CommitReport{Commit: n.ID, Subject: n.report.Subject, Verdict: Attested, Artifacts: []artifact.ID{r.ID}}
	}
	end := r.end()
	end.childPolicy, r.steps = after, steps
	w.markUsed(end, steps)
	for _, s := range steps {
		if s.merged {
			end.report.Carried = append(end.report.Carried, s.path())
		}
	}
}
