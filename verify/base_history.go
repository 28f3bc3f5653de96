package verify

import (
	"context"
	"fmt"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
)

// baseHistory answers whether the history of a base has used a receipt.
//
// A pusher has shaped that history, so past does not ask which receipts its commits
// were verified by. It looks at content, through every parent: a change is spent
// once a commit has it and a parent of that commit does not, or once a receipt that
// overwrites it is spent.
type baseHistory struct {
	*storeReader
	policy *Policy
	base   artifact.ObjectID

	log             *baseLog
	visible, hidden map[use]spender
}

// spender is the commit that has used a receipt's change. The zero value is none.
type spender struct {
	commit   artifact.ObjectID
	assumed  bool // it rewrote the same lines
	indirect bool // the change did not apply to its parent, so others landed with it
}

func (u spender) reason(l link) error {
	if u.assumed {
		return unusable(fmt.Sprintf("the approval of %s counts as already used by commit %s, which rewrote the same lines", l.ID.Short(), u.commit.Short()))
	}
	return unusable(fmt.Sprintf("the approval of %s was already used by commit %s", l.ID.Short(), u.commit.Short()))
}

// newBaseHistory takes a nil policy for a base from before any, which has used nothing.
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

// memoizeSpender finds l's user once. Receipts can ask about each other, and a question
// that comes back to l meanwhile finds none.
func memoizeSpender(spenders map[use]spender, l link, find func() (spender, error)) (spender, error) {
	if known, asked := spenders[l.use()]; asked {
		return known, nil
	}
	spenders[l.use()] = spender{}
	found, err := find()
	if spenders[l.use()] = found; err != nil {
		delete(spenders, l.use())
	}
	return found, err
}

// visibleSpender returns the first commit that brings l's change in.
func (h *baseHistory) visibleSpender(ctx context.Context, l link) (spender, error) {
	return memoizeSpender(h.visible, l, func() (spender, error) {
		edits, err := h.editsSince(ctx, l)
		if err != nil || len(edits) == 0 {
			return spender{}, err
		}
		return h.firstSpender(ctx, l, edits)
	})
}

// editsSince returns what the base's history has done to l's file since l was made.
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

// knownStart returns start if this clone has it. Otherwise it returns the commit on
// which an earlier receipt for the path was made, since that too existed before l
// did, or "" if there is none.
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

// withRenames adds the edits to l's file under its later names. Where a commit has
// nothing at a name, the edit gets the file from the name that it has there.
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
	} else if change == nil { // so no edit can be told from a use
		at := slices.IndexFunc(edits, func(e edit) bool { return e.After == l.after() })
		return spender{commit: edits[max(at, 0)].commit.ID, assumed: at < 0, indirect: true}, nil
	}
	introduced, err := h.introductions(ctx, l, edits)
	if err != nil {
		return spender{}, err
	}
	var counted []artifact.ID
	for _, a := range introduced {
		earlier, err := h.earlierReceiptUsedBy(ctx, a.edit, l, edits, counted)
		if earlier == "" || err != nil {
			return spender{commit: a.commit.ID, indirect: a.was != applies}, err
		}
		counted = append(counted, earlier)
	}
	return spender{}, nil
}

// introduction is an edit that brings a change in.
type introduction struct {
	edit
	was effect // of the change on the content before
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

// mayIntroduce rules out, without a merge, an edit that does none of l's change or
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
	// Among repeated lines, a change that was just made can seem to apply again.
	merged, _, err := h.merge(ctx, l.before(), before, l.after())
	if err != nil || was == applies && merged == after {
		return was, contained, err
	}
	is, err = h.effectOn(ctx, after, l)
	return was, is, err
}
