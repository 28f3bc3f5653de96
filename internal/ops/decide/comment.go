package decide

import (
	"context"
	"regexp"
	"strconv"
	"strings"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/proposal"
	"github.com/neutron/neutron/internal/proposal/intake"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// Comment signs a remark on one file of a proposal. It decides nothing, and may
// follow a decision.
var Comment = ops.Mutation(ops.Spec{Name: "comment", Role: verify.Maintainer}, comment)

// CommentRequest names the place either as Typed, or as Path, Line and EndLine.
type CommentRequest struct {
	ops.Target
	Typed   string // PATH, PATH:LINE or PATH:FIRST-LAST
	Path    artifact.Path
	Line    int // in the proposed file, or the old one if it is deleted; 0 for all of it
	EndLine int // the last line of a range; 0 or Line for one line
	Message string
}

// Validate checks that there is something to say.
func (r CommentRequest) Validate() error {
	if strings.TrimSpace(r.Message) == "" {
		return fault.New(fault.InvalidInput, "a comment needs a text").Next("give it with -m")
	}
	return nil
}

// Commented is a comment that was stored. Its id is the note's digest.
type Commented struct {
	*ops.Noted
	EndLine int `json:"end_line,omitempty"`
}

func comment(ctx context.Context, c ops.Call, req CommentRequest) (_ *Commented, did ops.Effect, err error) {
	a, err := c.Proposals.Load(req.ID)
	if err != nil {
		return nil, did, err
	}
	if req.Path == "" {
		if err := req.readPlace(c.Repo, a); err != nil {
			return nil, did, err
		}
	}
	if err := req.checkPlace(c.Store, a); err != nil {
		return nil, did, err
	}
	note := refs.Note{Kind: refs.Comment, Path: req.Path, Line: req.Line, Message: req.Message}
	if req.EndLine > req.Line {
		note.Kind, note.EndLine = refs.RangeComment, req.EndLine
	}
	noted, did, err := c.AddNote(ctx, a, note)
	if noted == nil {
		return nil, did, err
	}
	noted.Note.Kind = refs.Comment // that a range is stored as another kind is no concern of a client's
	return &Commented{noted, note.EndLine}, did, err
}

var typedLines = regexp.MustCompile(`(?s)^(.+):([+-]?\d+)(?:-(\d+))?$`)

// readPlace fills in what Typed says. A name may itself end in a colon and
// digits, so the whole is tried first.
func (r *CommentRequest) readPlace(repo *git.Repo, a *refs.Artifact) error {
	name := r.Typed
	found, err := intake.Select(repo, a.Paths(), []string{name})
	if parts := typedLines.FindStringSubmatch(name); err != nil && parts != nil {
		// A number too large for an int becomes the largest one, which no file reaches.
		name = parts[1]
		r.Line, _ = strconv.Atoi(parts[2])
		r.EndLine, _ = strconv.Atoi(parts[3])
		if r.Line < 1 || parts[3] != "" && r.EndLine < 1 {
			return fault.New(fault.InvalidInput, "lines count from 1").Next("give no line for the whole file")
		}
		found, err = intake.Select(repo, a.Paths(), []string{name})
	}
	if err != nil {
		return err
	}
	// A file sorts before those that a directory of its name holds.
	if len(found) > 1 && !found[0].Holds(found[1]) {
		return fault.New(fault.InvalidInput, "%q is a directory, and a comment is on one file", name).Next("name one of %s", safetext.List(found))
	}
	r.Path = found[0]
	return nil
}

// checkPlace refuses a file that the proposal does not change, and lines that it does not have.
func (r CommentRequest) checkPlace(store *refs.Store, a *refs.Artifact) error {
	if err := proposal.CheckDeclared(a, r.Path); err != nil || r.Line == 0 && r.EndLine == 0 {
		return err
	}
	if r.EndLine != 0 && r.EndLine < r.Line {
		return fault.New(fault.InvalidInput, "the range %d-%d ends before it starts", r.Line, r.EndLine).Next("write it as %d-%d", r.EndLine, r.Line)
	}
	change, _ := a.Change(r.Path)
	var counter lineCounter
	if err := store.CopyContent(&counter, proposal.CommentedSide(change)); err != nil {
		return err
	}
	if r.Line < 1 || max(r.Line, r.EndLine) > counter.lines {
		return fault.New(fault.InvalidInput, "%s has %s in the proposal", r.Path, safetext.Count(counter.lines, "line")).
			Next("give one of those, or no line for the whole file")
	}
	return nil
}

type lineCounter struct {
	lines   int
	midLine bool
}

func (c *lineCounter) Write(p []byte) (int, error) {
	for _, b := range p {
		if !c.midLine {
			c.lines++
		}
		c.midLine = b != '\n'
	}
	return len(p), nil
}
