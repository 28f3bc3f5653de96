package apply

import (
	"cmp"
	"context"
	"io"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/worktree"
	"github.com/neutron/neutron/refs"
)

// Move names the proposal that Take moves edits into, or Restore out of.
// Neither needs an approval or leaves a receipt.
type Move struct {
	ID          artifact.ID
	Transaction refs.TransactionID // optional
	Wait        time.Duration      // for the lock
	// Partly lets Restore pass over files that conflict with uncommitted changes,
	// as it does those that conflict with commits. Their edits stay kept.
	Partly bool
}

// Take puts a stored proposal's paths back to their before-content, which must
// be HEAD's. They must hold its after-content now. The files are kept as they
// are on disk until they are restored or the proposal is applied.
func Take(ctx context.Context, store *refs.Store, move Move) (Result, error) {
	return host.move(ctx, store, move, opTake, (*transaction).planTake)
}

// Restore gives back what Take moved, in the checkout that it came from.
func Restore(ctx context.Context, store *refs.Store, move Move) (Result, error) {
	if move.Partly {
		return host.move(ctx, store, move, opRestore, (*transaction).planPartialRestore)
	}
	return host.move(ctx, store, move, opRestore, (*transaction).planRestore)
}

type planner func(*transaction, context.Context, *worktree.Tree, *refs.Artifact) (plan, error)

func (sys system) move(ctx context.Context, store *refs.Store, move Move, op operation, makePlan planner) (Result, error) {
	refused := Result{Transaction: cmp.Or(move.Transaction, refs.NewTransactionID()), Artifact: move.ID, Status: Untouched}
	site, err := sys.enter(ctx, store, entry{wait: move.Wait})
	if err != nil {
		return refused, err
	}
	defer site.leave()
	a, err := site.load(move.ID)
	if err != nil {
		return refused, err
	}
	tree, err := worktree.Open(ctx, site.repo, artifact.BindPaths)
	if err != nil {
		return refused, err
	}
	tx := site.begin(journal{operation: op, transaction: refused.Transaction, artifact: move.ID})
	p, err := makePlan(tx, ctx, tree, a)
	if err != nil {
		return refused, err
	}
	return tx.run(ctx, p)
}

func (s *site) load(id artifact.ID) (*refs.Artifact, error) {
	snap, err := s.store.Snapshot()
	if err != nil {
		return nil, err
	}
	return snap.Artifact(id)
}

func nothing() error { return nil }

func (t *transaction) planTake(ctx context.Context, tree *worktree.Tree, a *refs.Artifact) (plan, error) {
	if err := t.store.CheckPayload(a); err != nil {
		return plan{}, err
	}
	head, err := t.repo.Head()
	if err != nil {
		return plan{}, err
	}
	// Otherwise a made-up proposal could have any bytes written unapproved.
	for _, change := range a.Changes {
		if committed, err := t.repo.FileAt(head.Tree, change.Path); err != nil {
			return plan{}, err
		} else if committed != git.EntryOf(change.Before) {
			return plan{}, fault.New(fault.ProjectStateMismatch, "HEAD has moved under %s", change.Path).Next("run the command again")
		}
	}
	back := a.Inverse()
	return plan{
		targets: func(scratch string) ([]target, error) { return t.render(ctx, back, scratch, nothing) },
		confirm: func() error { return tree.CheckUnmodified(ctx, a.ID, back) },
		claim:   func() error { return t.keepRawFiles(a.Changes) },
		last:    nothing,
	}, tree.CheckContainment(ctx, back)
}

// keepRawFiles stores the files that are about to be moved away.
func (t *transaction) keepRawFiles(changes []artifact.Change) error {
	taken := &refs.Taken{Artifact: t.artifact, Checkout: t.checkout.ID}
	batch := t.repo.NewBatch()
	for i, st := range t.steps {
		if !st.before.exists() {
			continue
		}
		content, err := t.addRaw(batch, st, changes[i].After)
		if err != nil {
			return err
		}
		if content.Digest != st.before.digest {
			return disturbed(st.path)
		}
		taken.Files = append(taken.Files, refs.RawFile{Path: st.path, Perm: st.before.perm, Content: content})
	}
	if err := t.repo.StoreObjects(batch); err != nil {
		return err
	}
	for _, file := range taken.Files {
		if t.store.CopyContent(io.Discard, file.Content) != nil {
			return disturbed(file.Path)
		}
	}
	return t.keeper.KeepTaken(taken, t.now())
}

func (t *transaction) addRaw(batch *git.Batch, st step, proposed artifact.Content) (artifact.Content, error) {
	place := t.inTree(st.path)
	if st.before.kind == linkImage {
		target, err := t.files.Readlink(place)
		if err != nil {
			return artifact.Content{}, err
		}
		return batch.Stream(artifact.Symlink, int64(len(target)), git.FromBytes([]byte(target)))
	}
	info, err := t.files.Lstat(place)
	if err != nil {
		return artifact.Content{}, err
	}
	mode := artifact.Regular
	if st.before.perm&0o100 != 0 {
		mode = artifact.Executable
	}
	if proposed.Digest == st.before.digest { // no filter changed it, so it is stored already
		proposed.Mode = mode
		return proposed, nil
	}
	return batch.Stream(mode, info.Size(), func() (io.ReadCloser, error) { return t.files.Open(place) })
}

// unstage takes the edits out of the index too, where they were staged.
func (s *site) unstage(id artifact.ID) error {
	a, err := s.load(id)
	if err != nil {
		return err
	}
	tree, err := worktree.Open(context.Background(), s.repo, artifact.BindPaths)
	if err != nil {
		return err
	}
	var files []git.File
	for _, change := range a.Changes {
		if staged := tree.Tracked(change.Path); staged.Entry == git.EntryOf(change.After) || staged.IntentToAdd {
			files = append(files, git.File{Path: change.Path, Entry: git.EntryOf(change.Before)})
		}
	}
	// Even with none, this refreshes the index, whose sizes are out of date.
	return s.repo.Stage(files)
}
