package mcp

import (
	"strings"

	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/ops/propose"
	"github.com/neutron/neutron/internal/ops/session"
	"github.com/neutron/neutron/internal/proposal/intake"
	"github.com/neutron/neutron/internal/proposal/submit"
)

type proposeArguments struct {
	Message string         `json:"message" jsonschema:"what the change does and why, as in a commit message"`
	Draft   bool           `json:"draft,omitempty" jsonschema:"under 'neutron run', propose all that has changed in your working directory"`
	Patch   string         `json:"patch,omitempty" jsonschema:"the text of a unified diff, or of a '*** Begin Patch' envelope"`
	Edits   []editArgument `json:"edits,omitempty" jsonschema:"exact-text edits; those of one file apply in order"`
	Files   []fileArgument `json:"files,omitempty" jsonschema:"files to create or replace whole"`
	Delete  []string       `json:"delete,omitempty" jsonschema:"paths of files to delete"`
	Task    string         `json:"task,omitempty" jsonschema:"the name or number of the task that this is for"`
	After   string         `json:"after,omitempty" jsonschema:"the id of an open proposal that this one builds on"`

	Supersedes string `json:"supersedes,omitempty" jsonschema:"the id of an open proposal that this one replaces as its next version; give the whole change again"`
}

type editArgument struct {
	Path string `json:"path" jsonschema:"the file's path from the repository's root"`
	Old  string `json:"old_text" jsonschema:"the text to replace, which must occur exactly once"`
	New  string `json:"new_text" jsonschema:"the text to put in its place"`
	All  bool   `json:"replace_all,omitempty" jsonschema:"replace every occurrence instead"`
}

type fileArgument struct {
	Path       string `json:"path" jsonschema:"the file's path from the repository's root"`
	Content    string `json:"content" jsonschema:"the file's whole new text"`
	Executable *bool  `json:"executable,omitempty" jsonschema:"leave it out to keep the file's mode"`
}

func proposeTool() tool {
	return with(tool{
		name: "propose", title: "Submit a change for a person's review", changes: true,
		rest: "the proposal is stored whole, and show lists its files",
		description: "Submit a change for a person to review, and get its id. Nothing is written to the checkout. " +
			"Give one source: draft, or patch, or any mix of edits, files and delete. " +
			"All but draft describe a change to the person's checkout as it is now, not to your draft.",
	}, proposeChange)
}

func proposeChange(c *call, args proposeArguments) (any, error) {
	intent := submit.Intent{Message: args.Message, Task: args.Task, After: args.After}
	switch sources := count(args.Draft, args.Patch != "", len(args.Edits)+len(args.Files)+len(args.Delete) > 0); {
	case sources != 1:
		return nil, fault.New(fault.InvalidInput, "a proposal comes from one source, and this call has %d", sources).
			Next("give draft, or patch, or any mix of edits, files and delete")
	case strings.TrimSpace(args.Message) == "":
		return nil, fault.New(fault.InvalidInput, "the message is empty").Next("say what the change does")
	case args.Draft && args.Supersedes != "":
		return nil, fault.New(fault.InvalidInput, "supersedes cannot go with draft").
			Next("leave it out: a draft knows which proposal it revises")
	case args.Draft:
		return perform(c, session.ProposeLive, session.DraftRequest{Intent: intent})
	}
	text := intake.Text{Delete: args.Delete}
	for _, edit := range args.Edits {
		text.Edits = append(text.Edits, intake.TextEdit(edit))
	}
	for _, file := range args.Files {
		text.Files = append(text.Files, intake.TextFile(file))
	}
	req := propose.TextRequest{Intent: intent, Patch: args.Patch, Text: text}
	if args.Supersedes != "" {
		return perform(c, propose.ReviseText, propose.ReviseTextRequest{Target: ops.Target{ID: args.Supersedes}, TextRequest: req})
	}
	return perform(c, propose.Text, req)
}
