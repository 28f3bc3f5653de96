package git

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/safetext"
)

// CommitOptions are the options of 'git commit' that have the same names.
type CommitOptions struct {
	All     bool
	Amend   bool
	NoEdit  bool
	Signoff bool
	Message string
	File    string // absolute, or "-" for standard input
}

func (o CommitOptions) args() []string {
	args := []string{"commit", "--quiet"}
	for _, option := range []struct {
		given bool
		arg   string
	}{
		{o.All, "--all"}, {o.Amend, "--amend"}, {o.NoEdit, "--no-edit"}, {o.Signoff, "--signoff"},
		{o.Message != "", "--message=" + o.Message}, {o.File != "", "--file=" + o.File},
	} {
		if option.given {
			args = append(args, option.arg)
		}
	}
	return args
}

// CommitIndex runs 'git commit' as the user would: with their hooks, editor and standard input,
// and env added to their environment. Ctrl-C is git's to handle, since some editors use it.
// It returns the file in which git left the message, or "" if git did not get that far.
func (r *Repo) CommitIndex(ctx context.Context, opts CommitOptions, env []string, output io.Writer) (messageFile string, err error) {
	messageFile = filepath.Join(r.Dir, "COMMIT_EDITMSG")
	before, _ := os.Stat(messageFile)
	cmd := r.userCommand(context.WithoutCancel(ctx), opts.args()...)
	cmd.Env = append(cmd.Env, env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, output, output
	err = commandError("commit", cmd.Run(), new(stderrHead))
	if after, _ := os.Stat(messageFile); after == nil || after.Size() == 0 || before != nil && after.ModTime().Equal(before.ModTime()) {
		return "", err
	}
	return messageFile, err
}

// PreviewCommit returns a commit with the tree and parents that CommitIndex would give it if no
// hook stepped in. No ref points at it, and the index stays as it is.
func (r *Repo) PreviewCommit(ctx context.Context, head Commit, opts CommitOptions) (Commit, error) {
	parents := head.Parents
	if !opts.Amend {
		merged, err := r.MergeHeads()
		if err != nil {
			return Commit{}, err
		}
		parents = append([]artifact.ObjectID{head.ID}, merged...)
	}
	tree, err := r.treeToCommit(ctx, opts.All)
	if err != nil {
		return Commit{}, err
	}
	batch := r.NewBatch()
	id, err := batch.Commit(tree, "The next commit\n", time.Now(), parents...)
	if err == nil {
		err = r.StoreObjects(batch)
	}
	if err != nil {
		return Commit{}, err
	}
	return r.ReadCommit(id)
}

// treeToCommit stores the tree of the index, with the edits to all tracked files if all is set.
func (r *Repo) treeToCommit(ctx context.Context, all bool) (artifact.ObjectID, error) {
	dir, err := os.MkdirTemp("", "neutron-commit-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	index := filepath.Join(dir, "index")
	if err := copyWithTime(r.IndexFile, index); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	onCopy := func(args ...string) ([]byte, error) {
		return r.run(ctx, command(args...).onIndex(index, "core.splitIndex=false"))
	}
	if all {
		_, err = onCopy("add", "--update")
	} else {
		err = r.checkResolved(ctx)
	}
	if err != nil {
		return "", err
	}
	out, err := onCopy("write-tree")
	return artifact.ObjectID(line(out)), err
}

func (r *Repo) checkResolved(ctx context.Context) error {
	index, err := r.Index(ctx)
	var unmerged []artifact.Path
	for _, entry := range index.Entries {
		if entry.Unmerged {
			unmerged = append(unmerged, entry.Path)
		}
	}
	if len(unmerged) == 0 {
		return err
	}
	return fault.New(fault.InvalidInput, "there are unresolved conflicts in %s", safetext.List(slices.Compact(unmerged))).
		Next("resolve them, mark each file with 'git add', and run the command again")
}

// BranchInWork returns the branch that the next commit is for: the current one, or the
// one that is being rebased. It is "" for any other detached HEAD.
func (r *Repo) BranchInWork() (RefName, error) {
	if name, err := r.symbolicRef("HEAD"); name != "" || err != nil {
		return name, err
	}
	for _, dir := range rebaseDirs {
		data, err := os.ReadFile(filepath.Join(r.Dir, dir, "head-name"))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
		if name := line(data); name != "" && name != "detached HEAD" {
			return RefName(name), nil
		}
	}
	return "", nil
}
