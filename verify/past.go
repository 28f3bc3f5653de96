package verify

import (
	"context"
	"fmt"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
)

// past answers whether the history of a base has used a receipt.
//
// A pusher has shaped that history, so past does not ask which receipts its commits
// were verified by. It looks at content, through every parent: a change is spent
// once a commit has it and a parent of that commit does not, or once a receipt that
// overwrites it is spent.
type past struct {
	*ledger
	policy *Policy
	base   artifact.ObjectID

	windows       *windows
	shown, hidden map[use]user
}

// user is the commit that has used a receipt's change. The zero value is none.
type user struct {
	commit   artifact.ObjectID
	unsure   bool // it rewrote the same lines
	indirect bool // the change did not apply to its parent, so others landed with it
}

func (u user) reason(l link) error {
	if u.unsure {
		return unusable(fmt.Sprintf("the approval of %s counts as already used by commit %s, which rewrote the same lines", l.ID.Short(), u.commit.Short()))
	}
	return unusable(fmt.Sprintf("the approval of %s was already used by commit %s", l.ID.Short(), u.commit.Short()))
}

// newPast takes a nil policy for a base from before any, which has used nothing.
func newPast(ledger *ledger, policy *Policy, base artifact.ObjectID) *past {
	return &past{ledger, policy, base, newWindows(ledger, base), map[use]user{}, map[use]user{}}
}

// spentBy returns the commit in the base's history that used l, if any did.
func (p *past) spentBy(ctx context.Context, l link) (user, error) {
	if p.policy == nil || !slices.ContainsFunc(l.startingPoints(), func(start artifact.ObjectID) bool { return !p.windows.containsBase(start) }) {
		return user{}, nil
	}
	if found, err := p.shownUser(ctx, l); found.commit != "" || err != nil {
		return found, err
	}
	return remember(p.hidden, l, func() (user, error) { return p.hiddenUser(ctx, l) })
}

// remember finds l's user once. Receipts can ask about each other, and a question
// that comes back to l meanwhile finds none.
func remember(users map[use]user, l link, find func() (user, error)) (user, error) {
	if known, asked := users[l.use()]; asked {
		return known, nil
	}
	users[l.use()] = user{}
	found, err := find()
	if users[l.use()] = found; err != nil {
		delete(users, l.use())
	}
	return found, err
}

// shownUser returns the first commit that brings l's change in.
func (p *past) shownUser(ctx context.Context, l link) (user, error) {
	return remember(p.shown, l, func() (user, error) {
		edits, err := p.editsSince(ctx, l)
		if err != nil || len(edits) == 0 {
			return user{}, err
		}
		return p.firstUser(ctx, l, edits)
	})
}

// editsSince returns what the base's history has done to l's file since l was made.
func (p *past) editsSince(ctx context.Context, l link) ([]edit, error) {
	var all []edit
	for _, start := range l.startingPoints() {
		start, err := p.knownStart(l, start)
		if err != nil {
			return nil, err
		}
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

// knownStart returns start if this clone has it. Otherwise it returns the commit on
// which an earlier receipt for the path was made, since that too existed before l
// did, or "" if there is none.
func (p *past) knownStart(l link, start artifact.ObjectID) (artifact.ObjectID, error) {
	if known, err := p.graph.Has(start); known || err != nil {
		return start, err
	}
	trail := p.trail(l.Path)
	if err := trail.readAll(); err != nil {
		return "", err
	}
	for _, earlier := range trail.links {
		receipts := earlier.history.Receipts
		if len(receipts) != 1 || !receipts[0].Time.Before(l.recordedFrom().Add(-clockSkew)) || p.flaw(p.policy, earlier.applied, "") != nil {
			continue
		}
		if known, err := p.graph.Has(earlier.startingPoints()[0]); known || err != nil {
			return earlier.startingPoints()[0], err
		}
	}
	return "", nil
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

func (p *past) firstUser(ctx context.Context, l link, edits []edit) (user, error) {
	if change, err := p.footprintIfThere(l); err != nil {
		return user{}, err
	} else if change == nil { // so no edit can be told from a use
		at := slices.IndexFunc(edits, func(e edit) bool { return e.After == l.after() })
		return user{commit: edits[max(at, 0)].commit.ID, unsure: at < 0, indirect: true}, nil
	}
	arrivals, err := p.arrivals(ctx, l, edits)
	if err != nil {
		return user{}, err
	}
	var counted []artifact.ID
	for _, a := range arrivals {
		earlier, err := p.earlierApproval(ctx, a.edit, l, edits, counted)
		if earlier == "" || err != nil {
			return user{commit: a.commit.ID, indirect: a.was != applies}, err
		}
		counted = append(counted, earlier)
	}
	return user{}, nil
}

// arrival is an edit that brings a change in.
type arrival struct {
	edit
	was effect // of the change on the content before
}

func (p *past) arrivals(ctx context.Context, l link, edits []edit) ([]arrival, error) {
	change, err := p.footprintOf(l)
	if err != nil {
		return nil, err
	}
	var found []arrival
	for _, e := range edits {
		if possible, err := p.mayBringIn(e, l, change); err != nil {
			return nil, err
		} else if !possible {
			continue
		}
		was, is, err := p.effectsAround(ctx, e.Before, e.After, l)
		if err != nil {
			return nil, err
		} else if was == contained || is != contained {
			continue
		}
		if inherited, err := p.isInherited(ctx, e, l, was); err != nil {
			return nil, err
		} else if !inherited {
			found = append(found, arrival{e, was})
		}
	}
	return found, nil
}

// mayBringIn rules out, without a merge, an edit that does none of l's change or
// whose result lacks some of it.
func (p *past) mayBringIn(e edit, l link, change footprint) (bool, error) {
	if !l.isEdit() || !e.Before.Exists() || len(change) == 0 {
		return true, nil
	}
	done, err := p.footprint(e.Before, e.After)
	if err != nil || done.shared(change) == 0 {
		return false, err
	}
	result, err := p.footprint(git.Entry{}, e.After)
	added, kept := change.added(result)
	return kept == added, err
}

// effectsAround returns l's effect on the content before some change, and after it.
func (p *past) effectsAround(ctx context.Context, before, after git.Entry, l link) (was, is effect, err error) {
	if was, err = p.effectOn(ctx, before, l); err != nil {
		return was, is, err
	}
	// Among repeated lines, a change that was just made can seem to apply again.
	merged, _, err := p.merge(ctx, l.before(), before, l.after())
	if err != nil || was == applies && merged == after {
		return was, contained, err
	}
	is, err = p.effectOn(ctx, after, l)
	return was, is, err
}
