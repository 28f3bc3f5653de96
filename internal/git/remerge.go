package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/neutron/neutron/artifact"
)

// Remerge is what git itself makes of merging some commits.
type Remerge struct {
	Changes   []Delta         // from the first commit
	Conflicts []artifact.Path // whose entry in Changes means nothing
}

// Remerge merges commits in a scratch repository that borrows this one's
// objects. So it writes nothing here, and no config, attribute or merge driver
// has a say.
func (r *Repo) Remerge(ctx context.Context, parents []artifact.ObjectID) (Remerge, error) {
	dir, err := os.MkdirTemp("", "neutron-remerge-")
	if err != nil {
		return Remerge{}, err
	}
	defer os.RemoveAll(dir)
	scratch, err := r.borrower(dir)
	if err != nil {
		return Remerge{}, err
	}
	defer scratch.Close()
	first, err := r.ReadCommit(parents[0])
	if err != nil {
		return Remerge{}, err
	}
	var result Remerge
	var tree artifact.ObjectID
	for i, ours := 1, first.ID; i < len(parents); i++ {
		if i > 1 { // an octopus goes on from the merge so far
			batch := scratch.NewBatch()
			if ours, err = batch.Commit(tree, "remerge", time.Unix(0, 0), ours, parents[i-1]); err == nil {
				err = scratch.StoreObjects(batch)
			}
		}
		var conflicts []artifact.Path
		if err == nil {
			err = r.fetchForMerge(first.ID, parents[i])
		}
		if err == nil {
			tree, conflicts, err = scratch.mergeTree(ctx, ours, parents[i])
		}
		if err != nil {
			return Remerge{}, err
		}
		result.Conflicts = append(result.Conflicts, conflicts...)
	}
	result.Changes, err = scratch.DiffTrees(first.Tree, tree)
	return result, err
}

func (r *Repo) mergeTree(ctx context.Context, ours, theirs artifact.ObjectID) (artifact.ObjectID, []artifact.Path, error) {
	out, err := r.run(ctx, call{
		args:   []string{"merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", "--allow-unrelated-histories", string(ours), string(theirs)},
		config: []string{"core.attributesFile=" + os.DevNull, "core.fsync=none"},
	})
	items := splitNUL(out)
	conflicted := exitedWith(err, 1) && len(items) > 0
	if ctx.Err() != nil {
		return "", nil, ctx.Err()
	} else if err != nil && !conflicted || len(items) == 0 {
		return "", nil, fmt.Errorf("%w: cannot recompute the merge: %w", ErrBadObject, err)
	}
	var conflicts []artifact.Path
	for _, path := range items[1:] {
		if path != "" {
			conflicts = append(conflicts, artifact.Path(path))
		}
	}
	return artifact.ObjectID(items[0]), conflicts, nil
}

// borrower makes an empty bare repository in dir that can read r's objects.
func (r *Repo) borrower(dir string) (*Repo, error) {
	objects := filepath.Join(dir, "objects")
	err := errors.Join(
		os.Mkdir(objects, 0o700),
		os.Mkdir(filepath.Join(dir, "refs"), 0o700),
		os.WriteFile(filepath.Join(dir, "HEAD"), []byte("ref: refs/heads/none\n"), 0o600),
		os.WriteFile(filepath.Join(dir, "config"), []byte("[core]\nbare = true\n"), 0o600),
	)
	// In a pre-receive hook, the pushed objects are named by these variables.
	lenders := quoteValue(r.objectDir)
	if more := r.Getenv("GIT_ALTERNATE_OBJECT_DIRECTORIES"); more != "" {
		lenders += string(os.PathListSeparator) + more
	}
	env := slices.DeleteFunc(r.Env(), func(pair string) bool {
		return strings.HasPrefix(pair, "GIT_") && !strings.HasPrefix(pair, "GIT_EXEC_PATH=")
	})
	env = append(env, "GIT_DIR="+dir, "GIT_ALTERNATE_OBJECT_DIRECTORIES="+lenders, "GIT_SHALLOW_FILE="+filepath.Join(r.CommonDir, "shallow"),
		"GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1")
	scratch := &Repo{Dir: dir, CommonDir: dir, objectDir: objects, cwd: dir, env: env}
	scratch.objects, scratch.Writer = &objectReader{repo: scratch, borrowed: r.ownObjectDirs()}, processWriter{scratch}
	scratch.updater = &updater{repo: scratch}
	return scratch, err
}

// fetchForMerge has a partial clone fetch the blobs that a merge may read,
// which the scratch repository could not do.
func (r *Repo) fetchForMerge(ours, theirs artifact.ObjectID) error {
	partial := false
	for key := range r.Config {
		partial = partial || strings.HasSuffix(key, ".promisor") || key == "extensions.partialclone"
	}
	if !partial {
		return nil
	}
	fork, err := r.ForkPoint(ours, theirs)
	if err != nil {
		return err
	}
	for _, tip := range []artifact.ObjectID{ours, theirs} {
		deltas, err := r.DiffCommits(fork, tip)
		if err != nil {
			return err
		}
		for _, delta := range deltas {
			for _, side := range []Entry{delta.Before, delta.After} {
				if side.Exists() && side.Mode != artifact.Submodule {
					_, _ = r.BlobSize(side.ID) // the merge says so if it is needed and missing
				}
			}
		}
	}
	return nil
}
