package git

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git/object"
	"github.com/neutron/neutron/internal/sys/disk/durable"
)

// packAbove is the number of objects from which a batch stays one pack. Below
// it they are stored loose, so that packs do not pile up.
const packAbove = 100

// StoreObjects writes a batch to the object database, durably.
func (w processWriter) StoreObjects(b *Batch) error {
	if len(b.objects) == 0 {
		return nil
	}
	// A large blob stays packed too, or git would compress it a second time.
	packed := len(b.objects) >= packAbove || slices.ContainsFunc(b.objects, func(obj object.Unstored) bool { return obj.Size > streamAbove })
	// Only git knows which permissions a shared repository's files need.
	if shared := w.repo.Config["core.sharedrepository"]; !packed && (shared == "umask" || !w.repo.Config.Bool("core.sharedrepository", false)) {
		return w.repo.storeLoose(b)
	}
	defer w.repo.Progress.Start("Storing objects", 0).Done()
	store := call{args: []string{"unpack-objects", "-q"}, config: []string{"core.bigFileThreshold=4m"}}
	dirs := []string{w.repo.objectDir}
	if packed {
		store.args, dirs = []string{"index-pack", "--stdin"}, append(dirs, filepath.Join(w.repo.objectDir, "pack"))
	} else {
		for _, obj := range b.objects {
			dirs = append(dirs, filepath.Join(w.repo.objectDir, string(obj.ID[:2])))
		}
	}
	pack, feed := io.Pipe()
	encoded := make(chan error, 1)
	go func() {
		err := object.WritePack(feed, b.objects)
		feed.CloseWithError(err)
		encoded <- err
	}()
	store.stdin = pack
	_, err := w.repo.runDetached(store)
	_ = pack.Close()
	if encodeErr := <-encoded; encodeErr != nil && !errors.Is(encodeErr, io.ErrClosedPipe) {
		return fmt.Errorf("encode objects: %w", encodeErr)
	}
	if err != nil {
		return err
	}
	// Git syncs the files that it writes, but not the directories that name them.
	return durable.SyncDirs(dirs...)
}

// Maintain lets git pack loose objects and refs, if it thinks that is due.
func (r *Repo) Maintain(ctx context.Context) error {
	if !r.Config.Bool("maintenance.auto", true) {
		return nil
	}
	_, err := capture(r.userCommand(ctx, "maintenance", "run", "--auto", "--quiet"), "maintenance")
	return err
}

// Has reports whether an object of any type is in the repository.
func (r *Repo) Has(id artifact.ObjectID) bool {
	if _, err := r.ReadCommit(id); err == nil {
		return true
	}
	_, err := r.runDetached(command("cat-file", "-e", string(id)))
	return err == nil
}
