package verify

import (
	"context"
	"fmt"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
)

// baseHistory answers whether the history of a base has spent a receipt.
//
// Whoever pushed chose the shape of that history, so the answer depends on content, and
// follows every parent. A change is spent once a commit has it and a parent of that commit
// does not, or once a receipt that overwrites it is spent.
type baseHistory struct {
	*storeReader
	policy *Policy
	base   artifact.ObjectID

	log             *baseLog
	visible, hidden map[use]spender
}

// spender is the commit that used a receipt's change. The zero value means none did.
type spender struct {
	commit   artifact.ObjectID
	assumed  bool // it rewrote the same lines, so it may have used the change
	indirect bool // the change does not apply to its parent, so other changes landed with it
}

func (u spender) reason(l link) error {
	if u.assumed {
		return unusable(fmt.Sprintf("the approval of %s counts as already used by commit %s, which rewrote the same lines", l.ID.Short(), u.commit.Short()))
	}
	return unusable(fmt.Sprintf("the approval of %s was already used by commit %s", l.ID.Short(), u.commit.Short()))
}

// newBaseHistory takes a nil policy for a base that has none, and so has spent nothing.
func newBaseHistory(reader *storeReader, policy *Policy, base artifact.ObjectID) *baseHistory {
	return &baseHistory{reader, policy, base, newBaseLog(reader, base), map[use]spender{}, map[use]spender{}}
}

// spentBy returns the commit in the base's history that used l, if any did.
func (h *baseHistory) spentBy(ctx context.Context, l link) (spender, error) {
	if h.policy == nil || !slices.ContainsFunc(l.startCommits(), func(start artifact.ObjectID) bool { return !h.log.containsBase(start) }) {
		return spender{}, nil
	}
	if found, err := h.visibleSpender(ctx, l); found.commit != "" || err != nil {
		return found, err
	}
	return memoizeSpender(h.hidden, l, func() (spender, error) { return h.hiddenSpender(ctx, l) })
}

// memoizeSpender caches find's result for l. The searches for two receipts can depend on
// each other, so a recursive call for l returns no spender.
func memoizeSpender(spenders map[use]spender, l link, find func() (spender, error)) (spender, error) {
	if known, asked := spenders[l.use()]; asked {
		return known, nil
	}
	spenders[l.use()] = spender{}
	found, err := find()
	spenders[l.use()] = found
	if err != nil {
		delete(spenders, l.use())
	}
	return found, err
}

// visibleSpender returns the first commit that introduces l's change.
func (h *baseHistory) visibleSpender(ctx context.Context, l link) (spender, error) {
	return memoizeSpender(h.visible, l, func() (spender, error) {
		edits, err := h.editsSince(ctx, l)
		if err != nil || len(edits) == 0 {
			return spender{}, err
		}
		return h.firstSpender(ctx, l, edits)
	})
}

// editsSince returns the edits to l's file in the base's history since l's start commits.
func (h *baseHistory) editsSince(ctx context.Context, l link) ([]edit, error) {
	var all []edit
	for _, start := range l.startCommits() {
		start, err := h.knownStart(l, start)
		if err != nil {
			return nil, err
		}
		edits, err := h.log.edits(ctx, start, l.Path)
		if err == nil && l.isEdit() && slices.ContainsFunc(edits, func(e edit) bool { return !e.After.Exists() }) {
			edits, err = h.withRenames(ctx, start, l, edits)
		}
		if err != nil {
			return nil, err
		}
		all = append(all, edits...)
	}
	return all, nil
}

// knownStart returns start if this clone has it. Otherwise it returns the start commit of
// an earlier receipt for the path, which also predates l, or "" if there is none.
func (h *baseHistory) knownStart(l link, start artifact.ObjectID) (artifact.ObjectID, error) {
	if known, err := h.graph.Has(start); known || err != nil {
		return start, err
	}
	links := h.linksAt(l.Path)
	if err := links.readAll(); err != nil {
		return "", err
	}
	for _, earlier := range links.loaded {
		receipts := earlier.history.Receipts
		if len(receipts) != 1 || !receipts[0].Time.Before(l.firstReceiptTime().Add(-clockSkew)) || h.validate(h.policy, earlier.records, "") != nil {
			continue
		}
		if known, err := h.graph.Has(earlier.startCommits()[0]); known || err != nil {
			return earlier.startCommits()[0], err
		}
	}
	return "", nil
}

// withRenames adds the edits to l's file under its later names. Where one side of an edit
// has no file, it substitutes the file under the name that it has in that commit.
func (h *baseHistory) withRenames(ctx context.Context, start artifact.ObjectID, l link, edits []edit) ([]edit, error) {
	names, err := h.laterNames(l.Path)
	if err != nil {
		return nil, err
	}
	edits = slices.Clone(edits)
	for _, name := range names {
		later, err := h.log.edits(ctx, start, name.path)
		if err != nil {
			return nil, err
		}
		edits = append(edits, later...)
	}
	for i := range edits {
		if e := &edits[i]; !e.Before.Exists() {
			e.Before, err = h.fileOf(l, e.parent)
		} else if !e.After.Exists() {
			e.After, err = h.fileOf(l, e.commit.ID)
		}
		if err != nil {
			return nil, err
		}
	}
	return edits, nil
}

func (h *baseHistory) firstSpender(ctx context.Context, l link, edits []edit) (spender, error) {
	if change, err := h.pairDiffIfPresent(l); err != nil {
		return spender{}, err
	} else if change == nil { // l's content is missing, so any edit may have used it
		at := slices.IndexFunc(edits, func(e edit) bool { return e.After == l.after() })
		return spender{commit: edits[max(at, 0)].commit.ID, assumed: at < 0, indirect: true}, nil
	}
	introduced, err := h.introductions(ctx, l, edits)
	if err != nil {
		return spender{}, err
	}
	var counted []link
	for _, a := range introduced {
		earlier, err := h.earlierReceiptUsedBy(ctx, a.edit, l, edits, counted)
		if earlier == nil || err != nil {
			return spender{commit: a.commit.ID, indirect: a.was != applies}, err
		}
		counted = append(counted, *earlier)
	}
	return spender{}, nil
}

// introduction is an edit after which a file has a change that it lacked before.
type introduction struct {
	edit
	was effect // the change's effect on the content before the edit
}

func (h *baseHistory) introductions(ctx context.Context, l link, edits []edit) ([]introduction, error) {
	change, err := h.pairDiffOf(l)
	if err != nil {
		return nil, err
	}
	var found []introduction
	for _, e := range edits {
		if possible, err := h.mayIntroduce(e, l, change); err != nil {
			return nil, err
		} else if !possible {
			continue
		}
		was, is, err := h.effectsAround(ctx, e.Before, e.After, l)
		if err != nil {
			return nil, err
		} else if was == contained || is != contained {
			continue
		}
		if inherited, err := h.isInherited(ctx, e, l, was); err != nil {
			return nil, err
		} else if !inherited {
			found = append(found, introduction{e, was})
		}
	}
	return found, nil
}

// mayIntroduce is a cheap test that is false for an edit that makes none of l's change, or
// whose result lacks some of it.
func (h *baseHistory) mayIntroduce(e edit, l link, change pairDiff) (bool, error) {
	if !l.isEdit() || !e.Before.Exists() || len(change) == 0 {
		return true, nil
	}
	done, err := h.diffPairs(e.Before, e.After)
	if err != nil || done.shared(change) == 0 {
		return false, err
	}
	result, err := h.diffPairs(git.Entry{}, e.After)
	added, kept := change.added(result)
	return kept == added, err
}

// effectsAround returns l's effect on the content before some change, and after it.
func (h *baseHistory) effectsAround(ctx context.Context, before, after git.Entry, l link) (was, is effect, err error) {
	if was, err = h.effectOn(ctx, before, l); err != nil {
		return was, is, err
	}
	// Among repeated lines a change can merge cleanly twice, so first compare the result.
	merged, _, err := h.merge(ctx, l.before(), before, l.after())
	if err != nil || was == applies && merged == after {
		return was, contained, err
	}
	is, err = h.effectOn(ctx, after, l)
	return was, is, err
}

// hiddenSpender returns a commit in which l may have landed without a trace, because a
// later receipt in the same commit overwrote its change.
func (h *baseHistory) hiddenSpender(ctx context.Context, l link) (spender, error) {
	edits, err := h.editsSince(ctx, l)
	if err != nil || len(edits) == 0 && l.Before.Exists() { // a new file may have been renamed at once
		return spender{}, err
	}
	paths := []artifact.Path{l.Path}
	for _, e := range edits {
		if !slices.Contains(paths, e.Path) {
			paths = append(paths, e.Path)
		}
	}
	since := l.firstReceiptTime().Add(-clockSkew)
	for _, path := range paths {
		if err := h.linksAt(path).readBackTo(since); err != nil {
			return spender{}, err
		}
		for _, later := range h.linksAt(path).loaded {
			isLater := !later.isOlderThan(l.records) || later.before() == l.after() && later.isSince(since)
			if later.ID == l.ID || !isLater || len(edits) == 0 && later.After.Exists() {
				continue
			}
			if found, err := h.spenderOfOverwrite(ctx, l, later); found.commit != "" || err != nil {
				return found, err
			}
		}
	}
	return spender{}, nil
}

// spenderOfOverwrite returns the commit that used later, if it may have used l as well.
func (h *baseHistory) spenderOfOverwrite(ctx context.Context, l, later link) (spender, error) {
	buildsOn, covers, err := h.compareWithLater(ctx, l, later)
	if err != nil || !buildsOn && !covers {
		return spender{}, err
	}
	found, err := h.spentBy(ctx, later)
	if err == nil && found.commit == "" && !later.After.Exists() {
		found, err = h.spenderOfNewName(ctx, later)
	}
	// If later applied directly to the parent, l's change was visible there, and is not hidden.
	if err != nil || found.commit == "" || buildsOn && !found.indirect {
		return spender{}, err
	}
	if state, err := h.effectIn(ctx, found.commit, l); err != nil || state == applies && l.Before.Exists() {
		return spender{}, err
	}
	for _, start := range l.startCommits() {
		if existed, err := h.isAncestor(found.commit, start); !existed {
			return spender{commit: found.commit, assumed: true, indirect: true}, err
		}
	}
	return spender{}, nil
}

// compareWithLater reports whether a later change to l's lines starts from l's result, and
// whether it is an attestation whose commits may include l.
func (h *baseHistory) compareWithLater(ctx context.Context, l, later link) (buildsOn, covers bool, err error) {
	change, err := h.pairDiffIfPresent(l)
	if err != nil {
		return false, false, err
	}
	other, err := h.pairDiffIfPresent(later)
	if err != nil || change == nil || other == nil {
		return later.before() == l.after(), false, err
	}
	if !other.overlaps(change) && l.isEdit() {
		return false, false, nil
	}
	was, is, err := h.effectsAround(ctx, later.before(), later.after(), l)
	// An edit cannot include a deletion or a rename.
	return was == contained, later.isAttested() && was == applies && is == conflicts && l.After.Exists(), err
}

// spenderOfNewName returns the commit that created the new path of a renamed file.
func (h *baseHistory) spenderOfNewName(ctx context.Context, deletion link) (spender, error) {
	renames, err := h.renamesOf(deletion.records)
	if err != nil || renames[deletion.Path] == "" {
		return spender{}, err
	}
	creation, _ := deletion.linkTo(renames[deletion.Path])
	found, err := h.spentBy(ctx, creation)
	found.indirect = true
	return found, err
}
