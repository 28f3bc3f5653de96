package apply

import (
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
	// Partly lets Restore skip files that conflict with uncommitted changes, as it
	// skips those that conflict with commits. Their edits stay in the store.
	Partly bool
}

// Take reverts a stored proposal's paths in the working tree. They must have the
// proposal's new content now, and HEAD must have its old content. The store keeps
// the files' bytes, unfiltered, until they are restored or the proposal is applied.
func Take(ctx context.Context, store *refs.Store, move Move) (Result, error) {
	return host.move(ctx, store, move, opTake)
}

// Restore writes the edits that Take removed back to the checkout that they came from.
func Restore(ctx context.Context, store *refs.Store, move Move) (Result, error) {
	return host.move(ctx, store, move, opRestore)
}

func (sys system) move(ctx context.Context, store *refs.Store, move Move, op operation) (Result, error) {
	t, err := sys.begin(ctx, store, move.Wait, &journal{operation: op, transaction: move.Transaction, artifact: move.ID})
	if err != nil {
		return t.end(err)
	}
	defer t.unlock()
	a, tree, err := t.load(ctx, move.ID)
	switch {
	case err != nil:
		return t.end(err)
	case op == opTake:
		return t.end(t.take(ctx, tree, a))
	}
	return t.end(t.restore(ctx, tree, a, move.Partly))
}

// take runs the steps of a take, in order.
func (t *transaction) take(ctx context.Context, tree *worktree.Tree, a *refs.Artifact) error {
	inverse := a.Inverse()
	if err := t.store.CheckPayload(a); err != nil {
		return err
	}
	// A take needs no approval, so it may write only HEAD's content, whatever the proposal says.
	if moved, err := t.differingFromHead(results(inverse)); err != nil {
		return err
	} else if len(moved) > 0 {
		return fault.New(fault.ProjectStateMismatch, "HEAD has moved under %s", moved[0]).Next("run the command again")
	}
	if err := tree.CheckContainment(ctx, inverse); err != nil {
		return err
	}

	// Stage HEAD's files, and confirm that the ones they replace are the proposed ones.
	if err := t.createStagingDir(); err != nil {
		return err
	}
	targets, err := t.render(ctx, inverse, nothing)
	if err != nil {
		return err
	}
	if err := t.stageFiles(ctx, targets); err != nil {
		return err
	}
	if err := tree.CheckUnmodified(ctx, a.ID, inverse); err != nil {
		return err
	}

	// The edits must be durable in the store before they leave the working tree.
	if err := t.writeJournal(ctx); err != nil {
		return err
	}
	if err := t.keepRawFiles(a.Changes); err != nil {
		return err
	}
	if err := t.writeAndVerify(ctx); err != nil {
		return err
	}
	return t.publish()
}

// load reads an artifact, and opens the working tree to look at its paths.
func (co *lockedCheckout) load(ctx context.Context, id artifact.ID) (*refs.Artifact, *worktree.Tree, error) {
	a, err := co.readArtifact(id)
	if err != nil {
		return nil, nil, err
	}
	tree, err := worktree.Open(ctx, co.repo, artifact.BindPaths)
	return a, tree, err
}

func (co *lockedCheckout) readArtifact(id artifact.ID) (*refs.Artifact, error) {
	snap, err := co.store.Snapshot()
	if err != nil {
		return nil, err
	}
	return snap.Artifact(id)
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
			return errEditedMeanwhile(st.path)
		}
		taken.Files = append(taken.Files, refs.RawFile{Path: st.path, Perm: st.before.perm, Content: content})
	}
	if err := t.repo.StoreObjects(batch); err != nil {
		return err
	}
	for _, file := range taken.Files {
		if t.store.CopyContent(io.Discard, file.Content) != nil {
			return errEditedMeanwhile(file.Path)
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

// resetIndex removes the taken edits from the index too, if they were added to it.
func (co *lockedCheckout) resetIndex(id artifact.ID) error {
	a, tree, err := co.load(context.Background(), id)
	if err != nil {
		return err
	}
	var files []git.File
	for _, change := range a.Changes {
		if staged := tree.Tracked(change.Path); staged.Entry == git.EntryOf(change.After) || staged.IntentToAdd {
			files = append(files, git.File{Path: change.Path, Entry: git.EntryOf(change.Before)})
		}
	}
	// Even with no files, this refreshes the index's stat data, which the take made stale.
	return co.repo.Stage(files)
}
