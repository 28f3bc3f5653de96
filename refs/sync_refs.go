package refs

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/record"
)

// mergeOthers exchanges the refs that are never merged: proposals, payloads and
// audit logs.
func (x *exchange) mergeOthers(ctx context.Context) error {
	snap, err := x.Snapshot()
	if err != nil {
		return err
	}
	ids, months := map[artifact.ID]bool{}, map[git.RefName]bool{}
	for _, tips := range []map[git.RefName]artifact.ObjectID{x.ours, x.theirs} {
		for name := range tips {
			if id, ok := contentID(name); ok {
				ids[id] = true
			} else if _, _, ok := parseAuditRef(name); ok {
				months[name] = true
			}
		}
	}
	var updates []git.RefUpdate
	for _, id := range slices.Sorted(maps.Keys(ids)) {
		moves, err := x.mergeContent(ctx, snap, id)
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			x.problem("passed over %s: %v", id.Short(), err)
		}
		updates = append(updates, moves...)
	}
	for _, name := range slices.Sorted(maps.Keys(months)) {
		moves, err := x.mergeAudit(name)
		if err != nil {
			x.problem("passed over %s: %v", name, err)
		}
		updates = append(updates, moves...)
	}
	return x.update(updates...)
}

// contentID returns the artifact of a proposal's or payload's ref.
func contentID(name git.RefName) (artifact.ID, bool) {
	hex := strings.TrimPrefix(strings.TrimPrefix(string(name), string(proposalsPrefix)), string(payloadsPrefix))
	id, err := record.Digest[artifact.ID](hex)
	return id, err == nil
}

// mergeContent returns the local moves for one artifact's blobs, and queues the
// remote's. They live under proposals/ until it is applied, then under payloads/.
func (x *exchange) mergeContent(ctx context.Context, snap *Snapshot, id artifact.ID) ([]git.RefUpdate, error) {
	proposal, payload := proposalRef(id), payloadRef(id)
	if x.ours[proposal] == "" && x.theirs[proposal] == "" && x.ours[payload] == x.theirs[payload] && !x.mayBeDropped(snap, id) {
		return nil, nil
	}
	a, err := x.intactCopy(id, x.ours[proposal], x.ours[payload], x.theirs[proposal], x.theirs[payload])
	if a == nil {
		return nil, err
	}
	standing, judgeErr := snap.standingOf(ctx, a, x.Judge)
	if judgeErr != nil {
		return nil, judgeErr
	}
	held := x.ours[proposal] != "" || x.ours[payload] != ""
	here, there := map[git.RefName]artifact.ObjectID{proposal: "", payload: ""}, map[git.RefName]artifact.ObjectID{proposal: "", payload: ""}
	switch standing.fate {
	case shared:
		here[standing.home], there[standing.home] = a.proposal.ID, a.proposal.ID
		if standing.home == proposal && x.KeepProposals {
			there[proposal] = x.theirs[proposal]
		}
	case fading: // a closed proposal leaves the remote when a clone that has none comes by
		if held || standing.home == payload {
			here[standing.home], there[standing.home] = a.proposal.ID, x.theirs[standing.home]
		}
	case gone:
		if x.ours[takenRef(id)] != "" && standing.home == proposal { // restore needs the manifest
			here[proposal] = x.ours[proposal]
		}
	}

	var moves []git.RefUpdate
	for _, name := range []git.RefName{proposal, payload} {
		if here[name] != x.ours[name] {
			moves = append(moves, git.RefUpdate{Name: name, Old: x.ours[name], New: here[name]})
		}
		// The remote's ref is created or deleted, and never forced.
		if (there[name] == "") != (x.theirs[name] == "") {
			x.outgoing = append(x.outgoing, git.RefUpdate{Name: name, Old: x.theirs[name], New: there[name]})
		}
		if standing.fate == gone && x.theirs[name] != "" { // or our copy of theirs would keep the blobs alive
			moves = append(moves, git.RefUpdate{Name: x.fetched + name[len(allPrefix):], Old: x.theirs[name]})
		}
	}
	if !held && here[standing.home] != "" {
		x.report.Received++
	}
	return moves, err
}

// mayBeDropped is a cheap test that spares most payloads a closer look.
func (x *exchange) mayBeDropped(snap *Snapshot, id artifact.ID) bool {
	entry, err := x.repo.Lookup(snap.trees[ledgerRef], artifactDir(id)+"/"+manifestName)
	if err != nil || !entry.Exists() {
		return true
	}
	data, _ := x.readRecord(snap.trees[notesRef], fanOut(entry.ID))
	return slices.ContainsFunc(splitNotes(data), func(part []byte) bool { return Kind(record.Kind(part)) == Drop || Kind(record.Kind(part)) == Tombstone })
}

// intactCopy returns the first of the commits that holds the artifact and
// nothing else, and the flaw of any that was tried and does not.
func (s *Store) intactCopy(id artifact.ID, commits ...artifact.ObjectID) (found *Artifact, flaw error) {
	for i, tip := range commits {
		if tip == "" || slices.Contains(commits[:i], tip) {
			continue
		}
		a, err := s.artifactAt(id, tip)
		if err == nil && len(a.proposal.Parents) > 0 {
			err = errors.New("its commit has a history")
		}
		if err == nil {
			err = s.checkPayloadTree(a)
		}
		if err != nil {
			flaw = err
		} else if found == nil {
			found = a
		}
	}
	return found, flaw
}

// mergeAudit fast-forwards one month of one checkout's log, in either direction.
func (x *exchange) mergeAudit(name git.RefName) ([]git.RefUpdate, error) {
	ours, theirs := git.Commit{ID: x.ours[name]}, git.Commit{ID: x.theirs[name]}
	if _, month, _ := parseAuditRef(name); x.Judge.Expired(month) {
		if theirs.ID != "" {
			x.outgoing = append(x.outgoing, git.RefUpdate{Name: name, Old: theirs.ID})
		}
		return nil, nil
	}
	if x.contains(ours, theirs) {
		if ours.ID != theirs.ID {
			x.outgoing = append(x.outgoing, git.RefUpdate{Name: name, Old: theirs.ID, New: ours.ID})
		}
		return nil, nil
	}
	checkout, _, _ := parseAuditRef(name)
	for cursor := (&auditCursor{store: x.Store, name: name, next: theirs.ID}); cursor.next != "" && cursor.next != ours.ID; {
		if err := cursor.step(); err != nil {
			return nil, err
		}
		if cursor.event.Checkout != checkout {
			return nil, fmt.Errorf("event %s is from another checkout", cursor.event.Transaction)
		}
	}
	moves := []git.RefUpdate{{Name: name, Old: ours.ID, New: theirs.ID}}
	if !x.contains(theirs, ours) {
		// The log started afresh on one side. Both are kept.
		aside := git.RefUpdate{Name: name + "+" + git.RefName(ours.ID.Short()), New: ours.ID}
		moves, x.outgoing = append(moves, aside), append(x.outgoing, aside)
		x.problem("%s has two histories; this clone's is kept as %s", name, aside.Name)
	}
	return moves, nil
}
