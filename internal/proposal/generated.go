package proposal

import (
	"context"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/refs"
)

// Generated is why a file counts as written by a program.
type Generated string

// The reasons.
const (
	MarkedGenerated Generated = "linguist-generated"
	MarkedNoDiff    Generated = "-diff"
	LockFile        Generated = "lock file"
)

var lockFiles = []string{
	".terraform.lock.hcl", "Cargo.lock", "Gemfile.lock", "Package.resolved", "Pipfile.lock", "Podfile.lock", "bun.lock",
	"composer.lock", "deno.lock", "flake.lock", "go.sum", "go.work.sum", "gradle.lockfile", "npm-shrinkwrap.json",
	"package-lock.json", "packages.lock.json", "pdm.lock", "pnpm-lock.yaml", "poetry.lock", "pubspec.lock", "uv.lock", "yarn.lock",
}

// GeneratedFiles returns the files of a that a reviewer may want folded. Nothing
// that the proposer chooses has a say. So the attributes are HEAD's, and only an
// edit to a plain file of HEAD counts: a new file's name is the proposer's claim.
func (s Set) GeneratedFiles(ctx context.Context, a *refs.Artifact) (map[artifact.Path]Generated, error) {
	var edited []artifact.Path
	for _, change := range a.Changes {
		if change.Before.Mode != artifact.Regular || change.After.Mode != artifact.Regular {
			continue
		}
		committed, err := s.repo().FileAt(s.Head.Tree, change.Path)
		if err != nil {
			return nil, err
		} else if committed.Mode == artifact.Regular {
			edited = append(edited, change.Path)
		}
	}
	attributes, err := s.repo().AttributesIn(ctx, s.Head.Tree, edited, string(MarkedGenerated), "diff")
	if err != nil {
		return nil, err
	}
	generated := map[artifact.Path]Generated{}
	for _, path := range edited {
		_, name := path.Split()
		switch marked := attributes[path][string(MarkedGenerated)]; {
		case marked == git.AttributeSet, marked == "true":
			generated[path] = MarkedGenerated
		case marked != git.AttributeUnspecified: // the project wants it read
		case attributes[path]["diff"] == git.AttributeUnset:
			generated[path] = MarkedNoDiff
		case slices.Contains(lockFiles, name):
			generated[path] = LockFile
		}
	}
	return generated, nil
}
