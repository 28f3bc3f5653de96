package object

import (
	"fmt"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	gitobject "github.com/go-git/go-git/v5/plumbing/object"

	"github.com/neutron/neutron/artifact"
)

// Commit is the part of a commit that neutron reads. Parents are the true
// ones, even where a shallow clone hides them.
type Commit struct {
	ID      artifact.ObjectID
	Tree    artifact.ObjectID
	Parents []artifact.ObjectID
	Author  string // an email address; unverified
	Time    time.Time
	Message string

	Committed int64 // the committer date in seconds; unverified, so it only orders walks
}

// Subject returns the first line of the message.
func (c Commit) Subject() string {
	subject, _, _ := strings.Cut(c.Message, "\n")
	return subject
}

// ParseCommit decodes the commit with the given id.
func ParseCommit(id artifact.ObjectID, data []byte) (Commit, error) {
	var encoded plumbing.MemoryObject
	encoded.SetType(KindCommit)
	_, _ = encoded.Write(data) // appends to a slice
	var decoded gitobject.Commit
	if err := decoded.Decode(&encoded); err != nil {
		return Commit{}, err
	}
	commit := Commit{
		ID: id, Tree: hexOf(decoded.TreeHash), Author: decoded.Author.Email, Time: decoded.Author.When,
		Message: decoded.Message, Committed: decoded.Committer.When.Unix(),
	}
	for _, parent := range decoded.ParentHashes {
		commit.Parents = append(commit.Parents, hexOf(parent))
	}
	return commit, nil
}

// EncodeCommit returns a commit whose author and committer are both identity, which has the form
// "NAME <EMAIL>". Empty parents are skipped.
func EncodeCommit(tree artifact.ObjectID, parents []artifact.ObjectID, identity string, when time.Time, message string) []byte {
	data := fmt.Appendf(nil, "tree %s\n", tree)
	for _, parent := range parents {
		if parent != "" {
			data = fmt.Appendf(data, "parent %s\n", parent)
		}
	}
	return fmt.Appendf(data, "author %[1]s %[2]d +0000\ncommitter %[1]s %[2]d +0000\n\n%[3]s\n", identity, max(when.Unix(), 0), message)
}
