package intake

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/worktree"
)

// convert brings new content to the form that "git add" would give it.
// Otherwise the commit that follows an apply would not match the receipt.
func (r *Reader) convert(ctx context.Context, changes []artifact.Change, want map[artifact.Path]wanted) error {
	var fresh []artifact.Path
	for _, change := range changes {
		if w := want[change.Path]; w.open != nil && w.mode != artifact.Symlink {
			fresh = append(fresh, change.Path)
		}
	}
	if len(fresh) == 0 {
		return nil
	}
	dir, err := os.MkdirTemp("", "neutron-attributes-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	filters, err := worktree.FiltersAfter(r.Repo, changes, dir)
	if err != nil {
		return err
	}
	conversions, err := filters.Conversions(ctx, fresh)
	if err != nil {
		return err
	}
	for i, change := range changes {
		conversion, converts := conversions[change.Path]
		if !converts {
			continue
		}
		onDisk := want[change.Path].onDisk
		if needed, err := r.needsCleaning(change, conversion, onDisk); err != nil {
			return err
		} else if !needed {
			continue
		}
		if changes[i].After, err = r.clean(ctx, filters, change); err != nil {
			return err
		}
		if changes[i].After != change.After && !onDisk {
			r.Notes = append(r.Notes, fmt.Sprintf("%s: converted the content as 'git add' would", change.Path))
		}
	}
	return nil
}

func (r *Reader) needsCleaning(change artifact.Change, conversion git.Conversion, onDisk bool) (bool, error) {
	if conversion.Rewrites {
		// A patch speaks of the repository form, but LFS can be given either.
		return onDisk || conversion.Filter == "lfs", nil
	}
	// Git leaves the line ends of a file alone once it is committed with CRs.
	if had, err := r.hasCR(change.Before); had || err != nil {
		return false, err
	}
	return r.hasCR(change.After)
}

func (r *Reader) hasCR(content artifact.Content) (bool, error) {
	if !content.Exists() {
		return false, nil
	}
	blob, err := r.Repo.OpenBlob(content.Object, content.Size)
	if err != nil {
		return false, err
	}
	defer blob.Close()
	for reader := bufio.NewReader(blob); ; {
		switch _, err := reader.ReadSlice('\r'); {
		case errors.Is(err, io.EOF):
			return false, nil
		case !errors.Is(err, bufio.ErrBufferFull):
			return err == nil, err
		}
	}
}

func (r *Reader) clean(ctx context.Context, filters git.Filters, change artifact.Change) (artifact.Content, error) {
	blob, err := r.Repo.OpenBlob(change.After.Object, change.After.Size)
	if err != nil {
		return artifact.Content{}, err
	}
	defer blob.Close()
	id, err := filters.Clean(ctx, change.Path, blob)
	if err != nil {
		return artifact.Content{}, fmt.Errorf("%s: %w", change.Path, err)
	}
	return r.Repo.ContentOf(git.Entry{Mode: change.After.Mode, ID: id})
}
