package refs

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/record"
)

// mergeOthers exchanges the refs that are never merged: proposals, payloads and
// audit logs.
func (x *syncRound) mergeOthers(ctx context.Context) error {
	snap, err := x.Snapshot()
	if err != nil {
		return err
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(x.ours)), maps.Keys(x.theirs))
	slices.Sort(names)
	merged := map[artifact.ID]bool{}
	var updates, moves []git.RefUpdate
	for _, name := range slices.Compact(names) {
		if id, ok := contentID(name); ok && !merged[id] {
			merged[id] = true
			moves, err = x.mergeContent(ctx, snap, id)
		} else if _, _, ok := parseAuditRef(name); ok {
			moves, err = x.mergeAudit(name)
		} else {
			continue
		}
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		updates = append(updates, moves...)
	}
	return x.update(updates...)
}

// skip reports a flaw in one ref, so that the others are still synced. A failure
// of git's to read is returned instead.
func (x *syncRound) skip(what string, flaw error) error {
	if flaw == nil || errors.Is(flaw, git.ErrReadFailed) {
		return flaw
	}
	x.problem("skipped %s: %v", what, flaw)
	return nil
}

// contentID returns the artifact of a proposal's or payload's ref.
func contentID(name git.RefName) (artifact.ID, bool) {
	hex := strings.TrimPrefix(strings.TrimPrefix(string(name), string(proposalsPrefix)), string(payloadsPrefix))
	id, err := record.Digest[artifact.ID](hex)
	return id, err == nil
}

// mergeContent returns the local moves for one artifact's blobs, and queues the
// remote's. They live under proposals/ until it is applied, then under payloads/.
func (x *syncRound) mergeContent(ctx context.Context, snap *Snapshot, id artifact.ID) ([]git.RefUpdate, error) {
	proposal, payload := proposalRef(id), payloadRef(id)
	if x.ours[proposal] == "" && x.theirs[proposal] == "" && x.ours[payload] == x.theirs[payload] && !x.mayBeDropped(snap, id) {
		return nil, nil
	}
	a, flaw := x.firstValidCopy(id, x.ours[proposal], x.ours[payload], x.theirs[proposal], x.theirs[payload])
	if err := x.skip(id.Short(), flaw); err != nil || a == nil {
		return nil, err
	}
	state, flaw := snap.retentionOf(a, x.Judge, x.ours[payload] != "" || x.theirs[payload] != "")
	if flaw != nil {
		return nil, x.skip(id.Short(), flaw)
	}
	if state.tombstoned {
		if inHistory, err := x.Judge.InHistory(ctx, a); err != nil {
			return nil, err
		} else if inHistory {
			state.retention = deleteEverywhere
		}
	}
	held := x.ours[proposal] != "" || x.ours[payload] != ""
	here, there := map[git.RefName]artifact.ObjectID{proposal: "", payload: ""}, map[git.RefName]artifact.ObjectID{proposal: "", payload: ""}
	switch state.retention {
	case replicate:
		here[state.ref], there[state.ref] = a.proposal.ID, a.proposal.ID
		if state.ref == proposal && x.KeepProposals {
			there[proposal] = x.theirs[proposal]
		}
	case keepLocal: // a clone that lacks a closed proposal deletes it from the remote
		if held || state.ref == payload {
			here[state.ref], there[state.ref] = a.proposal.ID, x.theirs[state.ref]
		}
	case undecided:
		here[state.ref], there[proposal], there[payload] = a.proposal.ID, x.theirs[proposal], x.theirs[payload]
		x.problem("%v; upgrade neutron", errUnknown(id))
	case deleteEverywhere:
		if x.ours[takenRef(id)] != "" && state.ref == proposal { // restore needs the manifest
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
		if state.retention == deleteEverywhere && x.theirs[name] != "" { // or our copy of theirs would keep the blobs alive
			moves = append(moves, git.RefUpdate{Name: x.fetched + name[len(allPrefix):], Old: x.theirs[name]})
		}
	}
	if !held && here[state.ref] != "" {
		x.report.Received++
	}
	return moves, nil
}

// mayBeDropped is a cheap check that saves reading the records of most payloads.
func (x *syncRound) mayBeDropped(snap *Snapshot, id artifact.ID) bool {
	entry, err := x.repo.Lookup(snap.trees[ledgerRef], manifestPath(id))
	if err != nil || !entry.Exists() {
		return true
	}
	note, err := x.repo.Lookup(snap.trees[notesRef], fanOut(entry.ID))
	if err != nil || !note.Exists() {
		return err != nil
	}
	data, err := x.repo.ReadBlob(note.ID, maxRecordBytes)
	return err != nil || slices.ContainsFunc(splitNotes(data), func(part []byte) bool { return Kind(record.Kind(part)) == Drop || Kind(record.Kind(part)) == Tombstone })
}

// firstValidCopy returns the first of the commits that holds the artifact and
// nothing else, and the flaw of any that was tried and does not.
func (s *Store) firstValidCopy(id artifact.ID, commits ...artifact.ObjectID) (found *Artifact, flaw error) {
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
		switch {
		case errors.Is(err, git.ErrReadFailed):
			return nil, err
		case err != nil:
			flaw = err
		case found == nil:
			found = a
		}
	}
	return found, flaw
}

// mergeAudit fast-forwards one month of one checkout's log, in either direction.
func (x *syncRound) mergeAudit(name git.RefName) ([]git.RefUpdate, error) {
	ours, theirs := x.ours[name], x.theirs[name]
	if _, month, _ := parseAuditRef(name); x.Judge.Expired(month) {
		if theirs != "" {
			x.outgoing = append(x.outgoing, git.RefUpdate{Name: name, Old: theirs})
		}
		return nil, nil
	}
	if ours == theirs {
		return nil, nil
	}
	for _, tip := range []artifact.ObjectID{ours, theirs} {
		if _, flaw := x.repo.ReadCommit(tip); flaw != nil {
			return nil, x.skip(string(name), flaw)
		}
	}
	if ahead, err := x.contains(ours, theirs); err != nil {
		return nil, err
	} else if ahead {
		x.outgoing = append(x.outgoing, git.RefUpdate{Name: name, Old: theirs, New: ours})
		return nil, nil
	}
	continues, flaw := x.checkEvents(name, ours, theirs)
	if flaw != nil {
		return nil, x.skip(string(name), flaw)
	}
	moves := []git.RefUpdate{{Name: name, Old: ours, New: theirs}}
	if !continues {
		// The log started again on one side. Both are kept.
		aside := git.RefUpdate{Name: name + "+" + git.RefName(ours.Short()), New: ours}
		moves, x.outgoing = append(moves, aside), append(x.outgoing, aside)
		x.problem("%s has two histories; this clone's is kept as %s", name, aside.Name)
	}
	return moves, nil
}
