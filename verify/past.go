package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
)

// past answers whether the history of a base has used a receipt.
//
// A pusher has shaped that history, so past does not ask which receipts its commits
// were verified by. It looks at content, through every parent: a change is spent
// once it could be made on a parent and can no longer be made on the child. Either
// the child has it, or has rewritten the same lines and so may have had it.
type past struct {
	*ledger
	policy *Policy
	base   artifact.ObjectID

	windows *windows
	users   map[use]user
}

// user is the commit that has used a receipt's change. The zero value is none.
type user struct {
	commit artifact.ObjectID
	unsure bool // it rewrote the same lines
}

func (u user) reason(l link) error {
	if u.unsure {
		return unusable(fmt.Sprintf("the approval of %s counts as already used by commit %s, which rewrote the same lines", l.ID.Short(), u.commit.Short()))
	}
	return unusable(fmt.Sprintf("the approval of %s was already used by commit %s", l.ID.Short(), u.commit.Short()))
}

// newPast takes a nil policy for a base from before any, which has used nothing.
func newPast(ledger *ledger, policy *Policy, base artifact.ObjectID) *past {
	return &past{ledger, policy, base, newWindows(ledger, base), map[use]user{}}
}

// spentBy returns the commit in the base's history that used l, if any did.
func (p *past) spentBy(ctx context.Context, l link) (user, error) {
	if known, asked := p.users[l.use()]; asked || p.policy == nil {
		return known, nil
	}
	edits, err := p.editsSince(ctx, l)
	if err != nil || len(edits) == 0 {
		return user{}, err
	}
	p.users[l.use()] = user{} // so that l excuses no other receipt while it asks about them
	found, err := p.firstUser(ctx, l, edits)
	if p.users[l.use()] = found; err != nil {
		delete(p.users, l.use())
	}
	return found, err
}

// editsSince returns what the base's history has done to l's file since l was made.
func (p *past) editsSince(ctx context.Context, l link) ([]edit, error) {
	var all []edit
	for _, start := range l.startingPoints() {
		edits, err := p.windows.edits(ctx, start, l.Path)
		if err == nil && l.isEdit() && slices.ContainsFunc(edits, func(e edit) bool { return !e.After.Exists() }) {
			edits, err = p.withRenames(ctx, start, l, edits)
		}
		if err != nil {
			return nil, err
		}
		all = append(all, edits...)
	}
	return all, nil
}

// withRenames adds the edits to l's file under its later names. Where a commit has
// nothing at a name, the edit gets the file from the name that it has there.
func (p *past) withRenames(ctx context.Context, start artifact.ObjectID, l link, edits []edit) ([]edit, error) {
	names, err := p.laterNames(l.Path)
	if err != nil {
		return nil, err
	}
	edits = slices.Clone(edits)
	for _, name := range names {
		later, err := p.windows.edits(ctx, start, name.path)
		if err != nil {
			return nil, err
		}
		edits = append(edits, later...)
	}
	for i := range edits {
		if e := &edits[i]; !e.Before.Exists() {
			e.Before, err = p.fileOf(l, e.parent)
		} else if !e.After.Exists() {
			e.After, err = p.fileOf(l, e.commit.ID)
		}
		if err != nil {
			return nil, err
		}
	}
	return edits, nil
}

// firstUser returns the first edit that has l's change, or else the first that may have had it.
func (p *past) firstUser(ctx context.Context, l link, edits []edit) (user, error) {
	change, err := p.footprintOf(l)
	if errors.Is(err, git.ErrMissing) { // so no edit can be told from a use
		at := slices.IndexFunc(edits, func(e edit) bool { return e.After == l.after() })
		return user{edits[max(at, 0)].commit.ID, at < 0}, nil
	} else if err != nil {
		return user{}, err
	}
	var found user
	var applied bool // l could be made on some content so far
	for _, e := range edits {
		done, err := p.footprint(e.Before, e.After)
		if err != nil {
			return user{}, err
		} else if l.isEdit() && e.Before.Exists() && len(change) > 0 && done.shared(change) == 0 {
			continue
		}
		was, is, err := p.effectsAround(ctx, e, l)
		if err != nil {
			return user{}, err
		}
		applied = applied || was == applies
		if !applied || was == is || was == contained || is == applies || is == noFile {
			continue
		}
		switch cleared, err := p.isCleared(ctx, e, l, was, is); {
		case err != nil:
			return user{}, err
		case cleared:
		case is == contained:
			return user{commit: e.commit.ID}, nil
		default:
			found = cmp.Or(found, user{e.commit.ID, true})
		}
	}
	return found, nil
}

// effectsAround returns l's effect on the content before an edit, and after it.
func (p *past) effectsAround(ctx context.Context, e edit, l link) (was, is effect, err error) {
	if was, err = p.effectOn(ctx, e.Before, l); err != nil {
		return was, is, err
	}
	// Among repeated lines, a change that was just made can seem to apply again.
	merged, _, err := p.merge(ctx, l.before(), e.Before, l.after())
	if err != nil || was == applies && merged == e.After {
		return was, contained, err
	}
	is, err = p.effectOn(ctx, e.After, l)
	return was, is, err
}
