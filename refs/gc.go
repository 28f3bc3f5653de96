package refs

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
)

// Judge answers the questions of sync and gc that depend on the policy.
//
// Deprecated: It is for neutron's own packages; see [Keeper].
type Judge interface {
	MayApply(Receipt) bool
	// ClosedBy finds the note, if any, that ends a proposal.
	ClosedBy(artifact.ID, []Note) (Note, bool)
	// Dropped reports whether a maintainer has dropped the content.
	Dropped(artifact.ID, []Note) bool
	// InHistory reports whether the main branch holds all of an artifact's blobs.
	InHistory(context.Context, *Artifact) (bool, error)
	// Expired reports whether an audit month is older than the policy keeps.
	Expired(month time.Time) bool
}

// retention is what should become of an artifact's blobs.
type retention int

const (
	replicate        retention = iota // every clone gets them
	keepLocal                         // kept where they are, and no longer sent on
	deleteEverywhere                  // deleted everywhere
	undecided                         // fetched, but neither pushed nor deleted: an unknown record could mean either
)

type contentState struct {
	ref       git.RefName
	retention retention
	closed    time.Time // when, if it is a closed proposal
	// Anyone can write a tombstone, so the payload is deleted only if this clone's
	// own history has its blobs.
	tombstoned bool
}

// retentionOf moves an artifact from proposals/ to payloads/ only for a receipt by
// a key that may apply. If moved is set, some clone has done that already.
func (s *Snapshot) retentionOf(a *Artifact, judge Judge, moved bool) (contentState, error) {
	history, err := s.History(a.ID)
	if history == nil {
		return contentState{}, err
	}
	notes, err := s.Notes(a)
	if err != nil {
		return contentState{}, err
	}
	state := contentState{ref: proposalRef(a.ID)}
	applied := moved && len(history.Receipts) > 0 || slices.ContainsFunc(history.Receipts, judge.MayApply)
	if applied {
		state.ref = payloadRef(a.ID)
	}
	closing, closed := judge.ClosedBy(a.ID, notes)
	switch {
	case judge.Dropped(a.ID, notes):
		state.retention = deleteEverywhere
	case history.hasUnknown || hasKind(notes, Unknown):
		state.retention = undecided
	case !applied && closed:
		state.retention, state.closed = keepLocal, closing.Time
	case applied && hasKind(notes, Tombstone):
		state.retention, state.tombstoned = keepLocal, true
	}
	return state, nil
}

// GCOptions says what garbage collection may drop.
//
// Deprecated: It is for neutron's own packages; see [Keeper].
type GCOptions struct {
	Judge        Judge
	ClosedBefore time.Time           // proposals that were closed by then
	Only         artifact.ID         // if set, nothing but this artifact's blobs
	Busy         artifact.ID         // the artifact of an unfinished transaction, which is kept
	Checkout     artifact.CheckoutID // its newest audit month stays, so that its chain goes on
	Tombstone    Note                // the template for the notes that record a dropped payload
}

// GCReport says what was dropped.
//
// Deprecated: It is for neutron's own packages; see [Keeper].
type GCReport struct {
	Proposals   []artifact.ID `json:"proposals"`
	Payloads    []artifact.ID `json:"payloads"`
	AuditMonths int           `json:"audit_months"`
}

// GC drops closed proposals, payloads that history holds, and expired
// audit months. It never touches the ledger, the notes' records or taken edits,
// nor a closed proposal that an open one supersedes or builds on.
func (s Keeper) GC(ctx context.Context, opts GCOptions) (*GCReport, error) {
	tips, err := s.repo.Refs(allPrefix)
	if err != nil {
		return nil, corrupt("neutron's refs", err)
	}
	snap, err := s.Snapshot()
	if err != nil {
		return nil, err
	}
	report := &GCReport{Proposals: []artifact.ID{}, Payloads: []artifact.ID{}}
	dropped := map[git.RefName]bool{}
	needed, unreadable := snap.neededByOpenProposals(opts.Judge)
	if errors.Is(unreadable, git.ErrReadFailed) {
		return nil, unreadable
	}
	var tombstones []newNote
	var newestOwn git.RefName
	for _, name := range slices.Sorted(maps.Keys(tips)) {
		if checkout, month, ok := parseAuditRef(name); ok && opts.Only == "" {
			if dropped[name] = opts.Judge.Expired(month); checkout == opts.Checkout {
				newestOwn = name
			}
		}
		id, isContent := contentID(name)
		if !isContent || id == opts.Busy || opts.Only != "" && id != opts.Only || name == proposalRef(id) && tips[takenRef(id)] != "" {
			continue
		}
		a, err := s.artifactAt(id, tips[name])
		var state contentState
		if err == nil {
			state, err = snap.retentionOf(a, opts.Judge, tips[payloadRef(id)] != "")
		}
		if err != nil && (opts.Only != "" || errors.Is(err, git.ErrReadFailed)) {
			return nil, err
		} else if err != nil {
			continue // what is damaged stays for doctor to report
		}
		if state.ref == payloadRef(id) && state.retention != deleteEverywhere && state.retention != undecided && opts.Only == "" {
			if dropped[name], err = opts.Judge.InHistory(ctx, a); err != nil {
				return nil, err
			} else if dropped[name] && !state.tombstoned {
				note := opts.Tombstone
				note.Artifact, note.Project = id, a.Project
				if note, err = note.Sign(ctx, nil); err != nil {
					return nil, err
				}
				tombstones = append(tombstones, newNote{on: a, note: note})
			}
		} else {
			unneeded := !needed[id] && unreadable == nil // a damaged proposal could build on any other
			dropped[name] = state.retention == deleteEverywhere || state.retention == keepLocal && !state.closed.After(opts.ClosedBefore) && unneeded
		}
		if dropped[name] && state.ref == payloadRef(id) {
			report.Payloads = append(report.Payloads, id)
		} else if dropped[name] {
			report.Proposals = append(report.Proposals, id)
		}
	}
	delete(dropped, newestOwn)
	if err := s.addNotes(tombstones); err != nil {
		return nil, err
	}

	var deletions []git.RefUpdate
	for name, tip := range tips {
		if dropped[name] && strings.HasPrefix(string(name), string(auditPrefix)) {
			report.AuditMonths++
		}
		if dropped[name] || dropped[originalOf(name)] {
			deletions = append(deletions, git.RefUpdate{Name: name, Old: tip})
		}
	}
	if len(deletions) == 0 {
		return report, nil
	}
	return report, s.repo.UpdateRefs(deletions...)
}

// originalOf returns the ref of which name is a fetched copy, or "".
func originalOf(name git.RefName) git.RefName {
	rest, isCopy := strings.CutPrefix(string(name), string(fetchedPrefix))
	if _, rest, _ = strings.Cut(rest, "/"); !isCopy {
		return ""
	}
	return allPrefix + git.RefName(rest)
}
