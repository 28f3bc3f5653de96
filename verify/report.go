package verify

import (
	"slices"

	"github.com/neutron/neutron/artifact"
)

// Verdict is the result for one commit.
type Verdict string

// Only Unverified fails a range.
const (
	Verified     Verdict = "verified"
	Carried      Verdict = "carried"  // an approved change was merged onto other content
	Attested     Verdict = "attested" // it is part of a range whose net change was approved
	CleanMerge   Verdict = "clean-merge"
	Ungoverned   Verdict = "ungoverned"    // it changes no path that needs a receipt
	RootOfTrust  Verdict = "root-of-trust" // it adds the policy
	BeforePolicy Verdict = "before-policy"
	Unverified   Verdict = "unverified"
)

// Report is the result for a range of commits, oldest first.
type Report struct {
	Commits []CommitReport `json:"commits"`
}

// CommitReport is the result for one commit.
type CommitReport struct {
	Commit    artifact.ObjectID `json:"commit,omitempty"` // empty for the index
	Subject   string            `json:"subject"`
	Verdict   Verdict           `json:"verdict"`
	Artifacts []artifact.ID     `json:"artifacts,omitempty"` // whose receipts explain it
	Carried   []artifact.Path   `json:"carried,omitempty"`
	Failures  []Failure         `json:"failures,omitempty"`
}

// Failure is one change that no receipt explains.
type Failure struct {
	Path   artifact.Path `json:"path"`
	Reason string        `json:"reason"`
}

// raise gives the commit a verdict, unless it has one that says more.
func (c *CommitReport) raise(verdict Verdict) {
	order := []Verdict{Ungoverned, CleanMerge, Verified, Carried, Attested, Unverified}
	if slices.Index(order, verdict) > slices.Index(order, c.Verdict) {
		c.Verdict = verdict
	}
}

// fail keeps the first reason for a path.
func (c *CommitReport) fail(path artifact.Path, reason string) {
	const recent = 100 // a commit can have a great many failures
	if !slices.ContainsFunc(c.Failures[max(len(c.Failures)-recent, 0):], func(f Failure) bool { return f.Path == path }) {
		c.Verdict, c.Failures = Unverified, append(c.Failures, Failure{path, reason})
	}
}

func (c *CommitReport) cite(id artifact.ID) {
	if !slices.Contains(c.Artifacts, id) {
		c.Artifacts = append(c.Artifacts, id)
	}
}
