package query

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/refs"
)

const fetchGoodCopy = "run 'git fsck'; fetch the damaged ref from a good clone, or move it back to its last good commit with 'git update-ref'"

func (e *examination) store(context.Context) {
	before := len(e.Findings)
	open := e.snap.Proposals()
	recorded, err := e.snap.Recorded()
	e.failed(err, fetchGoodCopy)
	ids := slices.Compact(slices.Sorted(slices.Values(slices.Concat(open, recorded))))
	task := e.Repo.Progress.Start("Checking artifacts", len(ids))
	defer task.Done()
	for _, id := range ids {
		task.Step()
		_, isOpen := slices.BinarySearch(open, id)
		e.artifact(id, isOpen)
	}
	if len(e.Findings) == before {
		e.fine("every digest and signature of %s is right", safetext.Count(len(ids), "artifact"))
	}
}

func (e *examination) artifact(id artifact.ID, open bool) {
	remedy := fetchGoodCopy
	if open {
		remedy = fmt.Sprintf("run 'git update-ref -d refs/neutron/proposals/%s' and propose the change again", id)
	}
	a, err := e.snap.Artifact(id)
	if e.failed(err, remedy) {
		return
	}
	if kept, err := e.Keeper.HasPayload(id); !e.failed(err, fetchGoodCopy) && (kept || open) {
		if err := e.Store.CheckPayload(a); err != nil {
			e.failed(fmt.Errorf("%s: %w", id.Short(), err), remedy)
		}
	}
	history, historyErr := e.snap.History(id)
	e.failed(historyErr, fetchGoodCopy)
	if _, err := e.snap.Notes(a); open {
		e.failed(err, "")
	} else {
		e.failed(err, fetchGoodCopy)
	}
	if _, err := e.Keeper.Taken(id); !fault.Is(err, fault.NotFound) {
		e.failed(err, "the files may still be readable in refs/neutron/local/taken/"+string(id))
	}
	if historyErr != nil {
		return
	}
	e.failed(e.indexed(a, history), fetchGoodCopy)
	if e.Proposals.Policy != nil && len(history.Receipts) > 0 {
		if p := e.Proposals.Of(a); p.HasForeignReceipt() {
			e.failed(p.Damage, "")
		}
	}
	if len(history.Receipts) > 1 {
		e.warn(fmt.Sprintf("%s has %d receipts", id.Short(), len(history.Receipts)), "run 'neutron verify', which lets it explain one commit only")
	}
}

// indexed checks the copies by which the ledger finds a transaction, and a path's receipts.
func (e *examination) indexed(a *refs.Artifact, history *refs.History) error {
	for _, path := range a.Paths() {
		if len(history.Receipts) > 0 && e.byPath[path] == nil {
			e.byPath[path] = map[artifact.ID]bool{}
			for index, n, more := e.snap.PathIndex(path), 0, true; more; n++ {
				entry, found, err := index.At(n)
				if e.byPath[path][entry.Artifact], more = true, found; err != nil {
					return err
				}
			}
		}
		if len(history.Receipts) > 0 && !e.byPath[path][a.ID] {
			return fault.New(fault.StoreCorrupt, "the ledger's index of %s lacks the receipt of %s", path, a.ID.Short())
		}
	}
	for _, claim := range history.Claims {
		if found, err := e.snap.Transaction(string(claim.Transaction)); err != nil || !reflect.DeepEqual(found, claim) {
			return fault.New(fault.StoreCorrupt, "the ledger's index entry for %s is missing or damaged", claim.Transaction)
		}
	}
	return nil
}

func (e *examination) ledger(context.Context) {
	if !e.failed(e.CheckLedger(), "") {
		e.fine("it holds all that this checkout wrote")
	}
}

func (e *examination) auditLog(context.Context) {
	count := 0
	for _, err := range e.Store.Events() {
		if e.failed(err, "keep a copy of the damaged ref under refs/neutron/audit/, then delete it with 'git update-ref -d'") {
			return
		}
		count++
	}
	e.fine("the hash chain of %s is whole", safetext.Count(count, "event"))
}
