package gate

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/internal/sys/disk"
	"github.com/neutron/neutron/verify"
)

// Rules are what an agent has to read before it gets a lease.
type Rules struct {
	Digest    artifact.Digest `json:"rules_digest"` // of the whole documents and the policy
	Documents []Document      `json:"documents"`
	Policy    []string        `json:"policy"` // in brief
	Promote   verify.Promoter `json:"promote"`
	Unleased  []string        `json:"allow"`
}

// Document is a file of instructions for agents.
type Document struct {
	Path      artifact.Path `json:"path"`
	Text      string        `json:"text"`
	Truncated bool          `json:"truncated,omitempty"`
}

const (
	maxDocumentBytes = 32 << 10
	maxSummaryRules  = 50
)

var documentNames = []artifact.Path{"AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md"}

// Allows reports whether the policy lets a tool through without a lease.
func (r *Rules) Allows(tool Tool) bool { return slices.Contains(r.Unleased, string(tool)) }

// ReadRules reads the documents in a checkout, which must be the real one and
// not a draft, where the agent could rewrite them.
func ReadRules(checkout string, policy *verify.Policy) (*Rules, error) {
	root, err := os.OpenRoot(checkout)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	rules := &Rules{Documents: []Document{}, Policy: summarizePolicy(policy), Promote: policy.Promote, Unleased: append([]string{}, policy.Unleased...)}
	digests := []artifact.Digest{policy.Digest}
	for _, name := range documentNames {
		document, digest, err := readDocument(root, name)
		if err != nil && !disk.IsAbsent(err) {
			return nil, fault.New(fault.InvalidInput, "cannot read the project's rules: %w", err).
				Next("ask the user to make %s a readable file inside the checkout", name)
		}
		// One is often a link to the other.
		if err == nil && !slices.Contains(digests, digest) {
			rules.Documents = append(rules.Documents, document)
		}
		digests = append(digests, digest)
	}
	rules.Digest = artifact.Sum(fmt.Appendf(nil, "%q", digests))
	return rules, nil
}

func readDocument(root *os.Root, name artifact.Path) (Document, artifact.Digest, error) {
	if info, err := root.Stat(string(name)); err != nil || !info.Mode().IsRegular() { // opening a pipe would hang
		return Document{}, "", cmp.Or(err, fs.ErrNotExist)
	}
	file, err := root.Open(string(name))
	if err != nil {
		return Document{}, "", err
	}
	defer file.Close()
	var head strings.Builder
	digest, err := artifact.SumReader(io.MultiReader(io.TeeReader(io.LimitReader(file, maxDocumentBytes+1), &head), file))
	text := head.String()
	return Document{name, strings.ToValidUTF8(text[:min(len(text), maxDocumentBytes)], "\uFFFD"), len(text) > maxDocumentBytes}, digest, err
}

func summarizePolicy(policy *verify.Policy) []string {
	lines := []string{"Nothing reaches the project until a person has approved a proposal of it. You cannot approve or apply."}
	needs := policy.Rules()
	for _, need := range needs[:min(len(needs), maxSummaryRules)] {
		what := "Every change"
		if len(need.Paths) > 0 {
			what = "A change to " + safetext.List(need.Paths)
		}
		lines = append(lines, fmt.Sprintf("%s needs %s from %s.", what, safetext.Count(need.Approvals, "approval"), safetext.List(need.From)))
	}
	if len(needs) > maxSummaryRules {
		lines = append(lines, fmt.Sprintf("%s has further rules.", verify.PolicyPath))
	}
	return lines
}
