package ops

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dispatch"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/intake"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// Narrow supersedes a proposal with a part of it. It does not look at the
// working tree, so the part is for the same tree and checkout as the whole.
var Narrow = dispatch.Define(dispatch.Spec{Name: "narrow", Role: verify.Proposer, Mutates: true}, narrow)

// NarrowRequest says what to keep.
type NarrowRequest struct {
	Target
	Paths   []string                 // files and directories, as typed
	Keep    []artifact.Path          // declared paths
	Without map[artifact.Path][]Hunk // what to leave out of the files that are kept
	Message string                   // replaces the proposal's, if given
}

// Hunk is a run of lines in the old file, and the run that replaces it in the
// new one. Each start is the number of lines before the run.
type Hunk struct{ OldStart, OldCount, NewStart, NewCount int }

func narrow(ctx context.Context, s *dispatch.Session, req NarrowRequest) (*Proposed, error) {
	old, err := req.loadOpen(s)
	if err != nil {
		return nil, err
	}
	kept, err := intake.Select(s.Repo, old.Paths(), req.Paths)
	if err != nil {
		return nil, err
	}
	keep := map[artifact.Path]bool{}
	for _, path := range slices.Concat(kept, req.Keep) {
		if _, keep[path] = old.Change(path); !keep[path] {
			return nil, fault.New(fault.NotFound, "the proposal does not change %s", path).Next("see 'neutron show --stat %s'", old.ID.Short())
		}
	}
	var changes []artifact.Change
	var leftOut []artifact.Path
	batch := s.Repo.NewBatch()
	for _, whole := range old.Changes {
		part := whole
		if !keep[whole.Path] {
			part.After = whole.Before
		} else if hunks := req.Without[whole.Path]; len(hunks) > 0 {
			if part.After, err = withoutHunks(s.Store, batch, whole, hunks); err != nil {
				return nil, err
			}
		}
		if part.After != part.Before {
			changes = append(changes, part)
		}
		if part != whole {
			leftOut = append(leftOut, whole.Path)
		}
	}
	if len(leftOut) == 0 {
		return nil, fault.New(fault.InvalidInput, "that is all of %s, so there is nothing to leave out", old.ID.Short()).
			Next("name only what you want to keep, or run 'neutron approve %s'", old.ID.Short())
	}
	if err := cmp.Or(s.Repo.StoreObjects(batch), ctx.Err()); err != nil {
		return nil, err
	}
	m, err := reworked(old, changes, req.Message)
	if err != nil {
		return nil, err
	}
	res, err := supersede(s, old, m)
	if err != nil {
		return nil, err
	}
	res.LeftOut = leftOut
	return res, nil
}

// reworked returns the manifest for other results at some of old's paths.
func reworked(old *refs.Artifact, changes []artifact.Change, message string) (*artifact.Manifest, error) {
	if len(changes) == 0 {
		return nil, nothingLeft(old)
	}
	m := successorOf(old, changes)
	m.Message, m.Undoes = cmp.Or(message, m.Message), ""
	// A file that now stays may be in the way of one that is added.
	together := &artifact.Manifest{}
	for _, back := range old.Inverse() {
		if change, kept := m.Change(back.Path); kept {
			back = change
		}
		together.Changes = append(together.Changes, back)
	}
	if err := together.Validate(); fault.Is(err, fault.ContainmentFailed) {
		return nil, fault.New(fault.ContainmentFailed, "that part cannot stand without the rest: %s", err.Error()).Next("keep both paths, or neither")
	}
	return m, nil
}

func nothingLeft(old *refs.Artifact) error {
	return fault.New(fault.InvalidInput, "nothing would be left of %s", old.ID.Short()).Next("to turn all of it down, reject or withdraw it")
}

// withoutHunks returns a change's result with some runs of lines as they were.
func withoutHunks(store *refs.Store, batch *git.Batch, change artifact.Change, hunks []Hunk) (artifact.Content, error) {
	var sides [2][][]byte
	for i, content := range []artifact.Content{change.Before, change.After} {
		if content.Mode != artifact.Regular && content.Mode != artifact.Executable {
			return artifact.Content{}, fault.New(fault.InvalidInput, "%s is added, deleted or a symlink, so it cannot be split", change.Path).
				Next("keep the whole file, or leave it out")
		}
		var text bytes.Buffer
		if err := store.CopyContent(&text, content); err != nil {
			return artifact.Content{}, err
		}
		sides[i] = slices.Collect(bytes.Lines(text.Bytes()))
	}
	before, after := sides[0], sides[1]
	var lines [][]byte
	oldAt, newAt := 0, 0
	for _, h := range slices.SortedFunc(slices.Values(hunks), func(a, b Hunk) int {
		return cmp.Or(cmp.Compare(a.NewStart, b.NewStart), cmp.Compare(a.OldStart, b.OldStart))
	}) {
		if h.OldStart < oldAt || h.NewStart < newAt || h.OldCount < 0 || h.NewCount < 0 || h.OldCount > len(before)-h.OldStart || h.NewCount > len(after)-h.NewStart {
			return artifact.Content{}, fault.New(fault.InvalidInput, "the hunks of %s overlap or lie outside the file", change.Path).Next("select them again")
		}
		lines = append(append(lines, after[newAt:h.NewStart]...), before[h.OldStart:h.OldStart+h.OldCount]...)
		oldAt, newAt = h.OldStart+h.OldCount, h.NewStart+h.NewCount
	}
	data := bytes.Join(append(lines, after[newAt:]...), nil)
	return batch.Stream(change.After.Mode, int64(len(data)), git.FromBytes(data))
}
