package git

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/neutron/neutron/artifact"
)

// ErrConflict means that two changes to one file cannot both be made.
var ErrConflict = errors.New("the changes conflict")

const (
	maxMergeBytes = 64 << 20
	oursLabel     = "the checkout"
)

// Unresolved reports whether a blob still has a conflict that MergeFile marked.
func (r *Repo) Unresolved(blob artifact.ObjectID) bool {
	data, err := r.ReadBlob(blob, 2*maxMergeBytes)
	return err == nil && bytes.Contains(append([]byte{'\n'}, data...), []byte("\n<<<<<<< "+oursLabel))
}

// Merged is the result of a three-way merge of one path. If it is new content,
// Data holds it and it is not stored.
type Merged struct {
	Entry
	Data []byte
}

// MergeFile makes the change from base to theirs on top of ours. It uses git's
// built-in text merge and never a merge driver, so it gives the same bytes in
// every clone.
func (r *Repo) MergeFile(ctx context.Context, base, ours, theirs Entry) (Merged, error) {
	merged, err := r.MergeMarking(ctx, base, ours, theirs)
	if err != nil {
		return Merged{}, err
	}
	return merged, nil
}

// MergeMarking is MergeFile that returns, beside ErrConflict, the text with
// conflict markers if there is one.
func (r *Repo) MergeMarking(ctx context.Context, base, ours, theirs Entry) (Merged, error) {
	if entry, trivial := pick(base, ours, theirs); trivial {
		return Merged{Entry: entry}, nil
	}
	mode, modesAgree := pick(base.Mode, ours.Mode, theirs.Mode)
	for _, side := range []Entry{base, ours, theirs} {
		modesAgree = modesAgree && (side.Mode == artifact.Regular || side.Mode == artifact.Executable)
	}
	if !modesAgree {
		return Merged{}, ErrConflict
	}
	if id, trivial := pick(base.ID, ours.ID, theirs.ID); trivial {
		return Merged{Entry: Entry{mode, id}}, nil
	}
	dir, err := os.MkdirTemp("", "neutron-merge-")
	if err != nil {
		return Merged{}, err
	}
	defer os.RemoveAll(dir)
	merge := command("merge-file", "--stdout", "--quiet", "--no-diff3", "-L", oursLabel, "-L", "base", "-L", "the change")
	for _, side := range []Entry{ours, base, theirs} {
		data, err := r.ReadBlob(side.ID, maxMergeBytes)
		if errors.Is(err, errTooLarge) {
			return Merged{}, ErrConflict
		} else if err != nil {
			return Merged{}, err
		}
		name := filepath.Join(dir, string(side.ID))
		if err := os.WriteFile(name, data, 0o600); err != nil {
			return Merged{}, err
		}
		merge.args = append(merge.args, name)
	}
	data, err := r.run(ctx, merge)
	switch exit, exited := errors.AsType[*exitError](err); {
	case exited && exit.status == 255: // a binary file
		return Merged{}, ErrConflict
	case exited && exit.status > 0 && exit.status < 128: // the number of conflicts
		err = ErrConflict
	case err != nil:
		return Merged{}, err
	}
	return Merged{Entry{mode, BlobID(data)}, append([]byte{}, data...)}, err
}

// pick merges values when at most one side changed.
func pick[T comparable](base, ours, theirs T) (T, bool) {
	if ours == base {
		return theirs, true
	}
	return ours, theirs == base || theirs == ours
}
