package git

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/neutron/neutron/artifact"
)

// smallMemory keeps git from mapping a large pack whole, and from caching much of it.
var smallMemory = []string{"core.packedGitWindowSize=1m", "core.packedGitLimit=24m", "core.deltaBaseCacheLimit=16m"}

// CommitsSince lists, newest first, the commits in tip's history that were made
// since a time, and then their parents. It leaves out the history of known, apart
// from those parents. Either limit may be zero. A commit with a wrong date may
// hide those below it.
func (r *Repo) CommitsSince(ctx context.Context, tip, known artifact.ObjectID, since time.Time) ([]artifact.ObjectID, error) {
	args := []string{"rev-list", "--boundary", string(tip)}
	if known != "" {
		args = append(args, "^"+string(known))
	}
	if since.Unix() > 0 {
		args = append(args, fmt.Sprintf("--max-age=%d", since.Unix()))
	}
	out, err := r.run(ctx, call{args: append(args, "--"), config: smallMemory})
	return markedIDs(out, "-"), err
}

// BlobsOf lists the blobs in the trees of some commits, among the ids of the
// commits themselves. It fetches nothing in a partial clone, and lists what is
// missing there too.
func (r *Repo) BlobsOf(ctx context.Context, commits []artifact.ObjectID) ([]artifact.ObjectID, error) {
	var input strings.Builder
	for _, id := range commits {
		input.WriteString(string(id) + "\n")
	}
	out, err := r.run(ctx, call{
		args:   []string{"rev-list", "--objects", "--no-object-names", "--filter=object:type=blob", "--missing=print", "--no-walk", "--stdin"},
		config: smallMemory, stdin: strings.NewReader(input.String()),
	})
	return markedIDs(out, "?"), err
}

// markedIDs reads rev-list's output, in which some ids follow a mark.
func markedIDs(out []byte, mark string) []artifact.ObjectID {
	var ids []artifact.ObjectID
	for id := range strings.FieldsSeq(string(out)) {
		ids = append(ids, artifact.ObjectID(strings.TrimPrefix(id, mark)))
	}
	return ids
}
