package propose

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/proposal"
	"github.com/neutron/neutron/internal/proposal/diff"
	"github.com/neutron/neutron/internal/proposal/intake"
	"github.com/neutron/neutron/internal/proposal/submit"
	"github.com/neutron/neutron/internal/worktree"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// Amend supersedes a proposal with a version whose files someone has edited. As
// with Narrow, that is for the same tree and checkout.
var Amend = ops.Mutation(ops.Spec{Name: "amend", Role: verify.Proposer, ForAgents: true}, amend)

// AmendRequest says which files to edit, and how.
type AmendRequest struct {
	ops.Target
	Paths   []string // files and directories, as typed; none for every text file
	Message string   // replaces the proposal's; without Paths, that is all
	// Edit lets a person change the named files, and returns when they are done.
	Edit func(files []string) error `json:"-"`
}

const (
	maxFilesToEdit = 200
	maxBytesToEdit = 64 << 20
)

func amend(ctx context.Context, c ops.Call, req AmendRequest) (_ *ops.Proposed, did ops.Effect, err error) {
	old, err := c.Proposals.FindOpen(req.ID)
	if err != nil {
		return nil, did, err
	}
	// Every check that needs no edits comes before the editor opens.
	given := req.Message != ""
	if req.Message, err = submit.CleanMessage(req.Message); err != nil {
		return nil, did, err
	} else if given && req.Message == "" {
		return nil, did, fault.New(fault.InvalidInput, "the message is empty").Next("say what the proposal does, or leave -m out")
	}
	tree, err := worktree.Open(ctx, c.Repo, artifact.BindPaths)
	if err != nil {
		return nil, did, err
	}
	if req.Message != "" && len(req.Paths) == 0 {
		return ops.Submitted(storeEdited(ctx, c.Author(), tree, old, nil, req.Message))
	}
	dir, err := os.MkdirTemp("", "neutron-amend-")
	if err != nil {
		return nil, did, err
	}
	names, err := writeCopies(c.Store, old, req.Paths, dir)
	if err != nil {
		return nil, did, errors.Join(err, os.RemoveAll(dir))
	}
	err = req.Edit(names)
	edited := editedFiles(old, dir, names)
	var res *submit.Stored
	if err == nil {
		// Ctrl-C inside an editor reaches us too, and must not cost the edits.
		res, err = storeEdited(context.WithoutCancel(ctx), c.Author(), tree, old, edited, req.Message)
	}
	if err != nil && (len(edited) > 0 || hasOthers(dir, names)) {
		failure := fault.From(err)
		return nil, did, fault.New(failure.Code, "%s; your edited files are kept in %q", failure.Error(), dir).Next("%s", failure.Hint)
	}
	if err == nil && hasOthers(dir, names) {
		res.Notes = append(res.Notes, fmt.Sprintf("amend adds no files; the others that the editor wrote are kept in %q", dir))
		return ops.Submitted(res, nil)
	}
	_ = os.RemoveAll(dir)
	return ops.Submitted(res, err)
}

// writeCopies writes the proposed text files below dir, and returns their names.
func writeCopies(store *refs.Store, a *refs.Artifact, typed []string, dir string) ([]string, error) {
	paths := a.Paths()
	if len(typed) > 0 {
		var err error
		if paths, err = intake.Select(store.Git(), paths, typed); err != nil {
			return nil, err
		}
	}
	var names []string
	for _, path := range paths {
		change, _ := a.Change(path)
		if !change.After.Exists() || change.After.Mode == artifact.Symlink || change.After.Size > maxBytesToEdit {
			continue
		}
		var text bytes.Buffer
		if err := store.CopyContent(&text, change.After); err != nil {
			return nil, err
		}
		if diff.IsBinary(text.Bytes()) {
			continue
		}
		if len(names) == maxFilesToEdit {
			return nil, fault.New(fault.LimitExceeded, "amend opens at most %d files", maxFilesToEdit).Next("name the ones to edit: 'neutron amend %s PATH...'", a.ID.Short())
		}
		name := filepath.Join(dir, filepath.FromSlash(string(path)))
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, text.Bytes(), 0o600)); err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	if len(names) == 0 {
		return nil, fault.New(fault.InvalidInput, "there is no text to edit: those are deletions, symlinks, binaries or files over 64 MiB").
			Next("to leave some out, run 'neutron narrow %s PATH...'", a.ID.Short())
	}
	return names, nil
}

// editedFiles returns those of the files that no longer hold what was proposed.
func editedFiles(a *refs.Artifact, dir string, names []string) map[artifact.Path]string {
	edited := map[artifact.Path]string{}
	for _, name := range names {
		change, _ := a.Change(artifact.Path(filepath.ToSlash(name[len(dir)+1:])))
		var digest artifact.Digest
		if file, err := os.Open(name); err == nil {
			digest, _ = artifact.SumReader(io.LimitReader(file, change.After.Size+1))
			_ = file.Close()
		}
		if digest != change.After.Digest {
			edited[change.Path] = name
		}
	}
	return edited
}

// hasOthers reports whether dir holds more than the named files, and the backups
// that editors make of a file they save.
func hasOthers(dir string, names []string) (found bool) {
	_ = filepath.WalkDir(dir, func(name string, entry os.DirEntry, err error) error {
		found = found || err == nil && !entry.IsDir() && !strings.HasSuffix(name, "~") && !slices.Contains(names, name)
		return nil
	})
	return found
}

func storeEdited(ctx context.Context, author submit.Author, tree *worktree.Tree, old *refs.Artifact, edited map[artifact.Path]string, message string) (*submit.Stored, error) {
	for path, name := range edited {
		if _, err := os.Stat(name); err != nil {
			return nil, fault.New(fault.InvalidInput, "the editor removed %s", path).Next("to leave a file out, run 'neutron narrow %s PATH...'", old.ID.Short())
		}
	}
	reader := author.Reader(tree)
	changes, err := reader.Rework(ctx, old.Changes, edited)
	if err != nil && !errors.Is(err, intake.ErrNoChange) {
		return nil, err
	}
	m, err := reworked(old, changes, message)
	if err != nil {
		return nil, err
	}
	if slices.Equal(changes, old.Changes) && m.Message == old.Message {
		return nil, fault.New(fault.Cancelled, "nothing was changed, so %s stays as it is", old.ID.Short()).
			Next("save the files before you quit; an editor that returns at once needs its flag to wait, as in 'code --wait'")
	}
	m.Proposer = string(author.Principal) // they wrote part of it
	res, err := author.Supersede(old, m)
	if err != nil {
		return nil, err
	}
	res.Notes, res.LeftOut = slices.Concat(reader.Notes, noteDependents(author.Set, old.ID)), proposal.PathsLeftOut(old, m)
	return res, nil
}
