package ops

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dispatch"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/proposal/intake"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// Comment signs a remark on one file of a proposal. It decides nothing, and may
// follow a decision.
var Comment = dispatch.Define(dispatch.Spec{Name: "comment", Role: verify.Maintainer, Mutates: true}, comment)

// CommentRequest names the place either as Typed, or as Path and Line.
type CommentRequest struct {
	Target
	Typed   string // PATH or PATH:LINE
	Path    artifact.Path
	Line    int // in the proposed file, or the old one if it is deleted; 0 for all of it
	Message string
}

// Validate checks that there is something to say.
func (r CommentRequest) Validate() error {
	if strings.TrimSpace(r.Message) == "" {
		return fault.New(fault.InvalidInput, "a comment needs a text").Next("give it with -m")
	}
	return nil
}

// Feedback is what a reviewer has told the proposer.
type Feedback struct {
	Kind     refs.Kind        `json:"kind"`     // a comment or a rejection
	Proposal artifact.ID      `json:"proposal"` // the version that it was said of
	By       verify.Principal `json:"by"`
	Time     time.Time        `json:"time"`
	Path     artifact.Path    `json:"path,omitempty"`
	Line     int              `json:"line,omitempty"`
	Message  string           `json:"message"`
}

func comment(ctx context.Context, s *dispatch.Session, req CommentRequest) (*Decided, error) {
	a, err := req.load(s)
	if err != nil {
		return nil, err
	}
	if req.Path == "" {
		if req.Path, req.Line, err = readPlace(s, a, req.Typed); err != nil {
			return nil, err
		}
	}
	change, declared := a.Change(req.Path)
	if !declared {
		return nil, undeclared(a, req.Path)
	}
	if req.Line != 0 {
		var counter lineCounter
		if !change.After.Exists() {
			change.After = change.Before
		}
		if err := s.Store.CopyContent(&counter, change.After); err != nil {
			return nil, err
		}
		if req.Line < 0 || req.Line > counter.lines {
			return nil, fault.New(fault.InvalidInput, "%s has %s in the proposal", req.Path, safetext.Count(counter.lines, "line")).
				Next("give one of those, or no line for the whole file")
		}
	}
	return addNote(ctx, s, a, refs.Note{Kind: refs.Comment, Path: req.Path, Line: req.Line, Message: req.Message})
}

// readPlace reads PATH[:LINE]. A name may itself end in a colon and digits, so
// the whole is tried first.
func readPlace(s *dispatch.Session, a *refs.Artifact, typed string) (path artifact.Path, line int, err error) {
	found, err := intake.Select(s.Repo, a.Paths(), []string{typed})
	if colon := strings.LastIndexByte(typed, ':'); err != nil && colon > 0 {
		if number, notNumber := strconv.Atoi(typed[colon+1:]); notNumber == nil {
			if number < 1 {
				return "", 0, fault.New(fault.InvalidInput, "lines count from 1").Next("give no line for the whole file")
			}
			typed, line = typed[:colon], number
			found, err = intake.Select(s.Repo, a.Paths(), []string{typed})
		}
	}
	if err != nil {
		return "", 0, err
	}
	// A file sorts before those that a directory of its name holds.
	if len(found) > 1 && !found[0].Holds(found[1]) {
		return "", 0, fault.New(fault.InvalidInput, "%q is a directory, and a comment is on one file", typed).Next("name one of %s", safetext.List(found))
	}
	return found[0], line, nil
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

// feedbackOn returns what reviewers have said of a and of the versions before
// it, oldest first. Agents act on it, so nobody else's word gets in.
func feedbackOn(s *dispatch.Session, a *refs.Artifact) []Feedback {
	var all []Feedback
	for _, id := range slices.Backward(slices.AppendSeq([]artifact.ID{a.ID}, earlier(s, a))) {
		for _, note := range versionOf(s, id).notes {
			if (note.Kind == refs.Comment || note.Kind == refs.Rejection) && s.Policy.ByReviewer(id, note) {
				by, _ := s.Policy.Owner(note.Key())
				all = append(all, Feedback{note.Kind, id, by, note.Time, note.Path, note.Line, note.Message})
			}
		}
	}
	return all
}
