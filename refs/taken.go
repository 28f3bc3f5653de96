package refs

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/record"
)

const takenPrefix git.RefName = "refs/neutron/local/taken/"

const takenKind = "taken"

func takenRef(id artifact.ID) git.RefName { return takenPrefix + git.RefName(id) }

// Taken holds the files that "propose --take" removed from a working tree, as
// they were on disk and before any filter.
//
// Deprecated: It is for neutron's own packages; see [Keeper].
type Taken struct {
	Artifact artifact.ID
	Checkout artifact.CheckoutID
	Files    []RawFile
	Restored []artifact.Path // sorted; the paths that a partial restore has written
}

// RawFile is one file of a Taken.
//
// Deprecated: It is for neutron's own packages; see [Keeper].
type RawFile struct {
	Path    artifact.Path
	Perm    fs.FileMode
	Content artifact.Content
}

// Location returns the name by which git finds the raw files as a tree.
func (t *Taken) Location() string { return string(takenRef(t.Artifact)) + ":files" }

// Remaining returns the manifest of a, the taken artifact, without the restored paths.
func (t *Taken) Remaining(a *Artifact) *artifact.Manifest {
	rest := *a.Manifest
	rest.Changes = slices.DeleteFunc(slices.Clone(a.Changes), func(change artifact.Change) bool {
		_, restored := slices.BinarySearch(t.Restored, change.Path)
		return restored
	})
	return &rest
}

func (t *Taken) encode() []byte {
	w := record.NewWriter(takenKind)
	record.Put(w, "artifact", t.Artifact)
	record.Put(w, "checkout", t.Checkout)
	for _, f := range t.Files {
		record.Put(w, "file", fmt.Sprintf("%04o %s %s", uint32(f.Perm), f.Content, string(f.Path)))
	}
	record.PutAll(w, "restored", t.Restored)
	return w.Sealed()
}

func parseTaken(data []byte) (*Taken, error) {
	r := record.NewReader(data, takenKind)
	taken := &Taken{
		Artifact: record.Need(r, "artifact", record.Digest[artifact.ID]),
		Checkout: record.Need(r, "checkout", record.Digest[artifact.CheckoutID]),
		Files:    record.All(r, "file", parseRawFile),
		Restored: record.All(r, "restored", artifact.ParsePath),
	}
	return taken, r.CloseSealed()
}

func parseRawFile(s string) (RawFile, error) {
	parts := record.Parts(s, " ", 3)
	perm, permErr := record.Octal(parts[0])
	if perm != perm.Perm() {
		permErr = fmt.Errorf("%q has more than permission bits", parts[0])
	}
	content, contentErr := artifact.ParseContent(parts[1])
	path, pathErr := artifact.ParsePath(parts[2])
	return RawFile{path, perm, content}, errors.Join(permErr, contentErr, pathErr)
}

// KeepTaken stores raw files whose blobs are in the object database. If the
// same artifact was taken before, that version stays in the ref's history.
func (s Keeper) KeepTaken(taken *Taken, when time.Time) error {
	_, err := s.appendCommit(takenRef(taken.Artifact), "taken for "+string(taken.Artifact), when, func(batch *git.Batch, _ git.Commit) (artifact.ObjectID, error) {
		files := map[string]git.Entry{takenKind: batch.Blob(taken.encode())}
		for _, file := range taken.Files {
			files["files/"+string(file.Path)] = git.EntryOf(file.Content)
		}
		return batch.EditTree("", files)
	})
	return err
}

// Taken returns the raw files kept for an artifact.
func (s Keeper) Taken(id artifact.ID) (*Taken, error) {
	tip, err := s.tip(takenRef(id))
	if err != nil {
		return nil, err
	}
	if tip == "" {
		return nil, fault.New(fault.NotFound, "this clone keeps no edits for %s", id.Short()).
			Next("only what 'propose --take' moved can be restored, once, and not after it is applied")
	}
	taken, _, err := parseRecordIn(s.Store, tip, takenKind, parseTaken)
	return taken, corrupt(string(takenRef(id)), err)
}

// AllTaken returns the artifacts for which raw files are kept.
func (s Keeper) AllTaken() (map[artifact.ID]bool, error) {
	tips, err := s.repo.Refs(takenPrefix)
	ids := map[artifact.ID]bool{}
	for name := range tips {
		ids[artifact.ID(strings.TrimPrefix(string(name), string(takenPrefix)))] = true
	}
	return ids, err
}

// DropTaken deletes the raw files of an artifact. It is safe to repeat.
func (s Keeper) DropTaken(id artifact.ID) error {
	tip, err := s.tip(takenRef(id))
	if err != nil || tip == "" {
		return err
	}
	return s.repo.UpdateRefs(git.RefUpdate{Name: takenRef(id), Old: tip})
}
