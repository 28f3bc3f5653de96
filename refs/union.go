package refs

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/record"
)

// incoming is what another copy of the notes or the ledger has that ours should take.
type incoming struct {
	edits      map[string]git.Entry
	records    int
	problems   []string               // with their files
	unreadable []string               // our own damaged files
	preserve   map[artifact.Path]bool // their files that ours must not replace
	receipts   []artifact.ID          // the artifacts that gained a receipt
	badObject  error                  // for their first file whose blob is missing or damaged
	failure    error                  // the first failure to read, after which the rest is not valid
}

// skip reports whether there is an error, and records it. A failure of git's is no flaw of the file's.
func (in *incoming) skip(path artifact.Path, err error) bool {
	if errors.Is(err, git.ErrReadFailed) {
		in.failure = cmp.Or(in.failure, err)
	} else if err != nil {
		in.problems = append(in.problems, fmt.Sprintf("%s: %v", path, err))
	}
	return err != nil
}

// admitter checks the files that their tree adds to or changes in ours.
type admitter func(in *incoming, batch *git.Batch, ours, theirs artifact.ObjectID, deltas []git.Delta)

func (s *Store) admit(admit admitter, batch *git.Batch, ours, theirs artifact.ObjectID) (*incoming, error) {
	deltas, err := s.repo.DiffTrees(ours, theirs)
	if err != nil {
		return nil, err
	}
	in := &incoming{edits: map[string]git.Entry{}, preserve: map[artifact.Path]bool{}}
	admit(in, batch, ours, theirs, slices.DeleteFunc(deltas, func(d git.Delta) bool { return !d.After.Exists() }))
	return in, in.failure
}

// admitNotes makes the union of each artifact's notes in ref, and skips the invalid ones.
func (s *Store) admitNotes(ref git.RefName) admitter {
	return func(in *incoming, batch *git.Batch, ours, theirs artifact.ObjectID, deltas []git.Delta) {
		for _, delta := range deltas {
			blob, err := record.Hex[artifact.ObjectID](strings.ReplaceAll(string(delta.Path), "/", ""))
			if err != nil || len(blob) != len(theirs) || fanOut(blob) != string(delta.Path) {
				in.skip(delta.Path, errors.New("it is not the name of a note"))
				continue
			}
			s.admitNotesOn(blob, ref, in, batch, ours, delta)
		}
	}
}

// admitNotesOn is admitNotes for the artifact with one manifest.
func (s *Store) admitNotesOn(manifestBlob artifact.ObjectID, ref git.RefName, in *incoming, batch *git.Batch, ours artifact.ObjectID, delta git.Delta) {
	data, err := s.repo.ReadBlob(delta.After.ID, maxRecordBytes)
	if isDamage(err) && delta.After.Mode != artifact.Submodule {
		in.badObject = cmp.Or(in.badObject, err)
	}
	valid, flaw := parseNotes(ref, data)
	if in.skip(delta.Path, cmp.Or(err, flaw)) {
		// What looks damaged here may be valid to a newer neutron.
		in.preserve[delta.Path] = countUnknown(data) > countUnknown(encodeNotes(valid))
	}
	oldPath, known, damage := s.readNotes(ref, ours, manifestBlob)
	if errors.Is(damage, git.ErrReadFailed) {
		in.failure = cmp.Or(in.failure, damage)
	}
	if damage != nil {
		in.unreadable = append(in.unreadable, fmt.Sprintf("%s: %v", delta.Path, damage))
		if !isRepairable(ref, damage) {
			in.preserve[delta.Path] = true
			return
		}
	}
	union := encodeNotes(slices.Concat(known, valid))
	if added := len(splitNotes(union)[1:]) - len(known); len(union) > maxRecordBytes {
		in.skip(delta.Path, errors.New("the notes are too long"))
		in.preserve[delta.Path] = countUnknown(data) > 0
	} else if added > 0 || damage != nil {
		if in.records += max(added, 0); oldPath != "" {
			in.edits[oldPath] = git.Entry{}
		}
		in.edits[string(delta.Path)] = batch.Blob(union)
	}
}

// admitLedger takes the valid records, and builds their index entries anew
// instead of trusting theirs. checkSigner may refuse a receipt.
func (s *Store) admitLedger(checkSigner func(Receipt) error) admitter {
	return func(in *incoming, batch *git.Batch, ours, theirs artifact.ObjectID, deltas []git.Delta) {
		byArtifact := map[artifact.ID][]git.Delta{}
		for _, delta := range deltas {
			dir, _ := delta.Path.Split()
			hex, isRecord := strings.CutPrefix(string(dir), artifactsDir+"/")
			if id, err := record.Digest[artifact.ID](strings.ReplaceAll(hex, "/", "")); isRecord && err == nil && artifactDir(id) == string(dir) {
				byArtifact[id] = append(byArtifact[id], delta)
			} else if !strings.HasPrefix(string(dir), pathsDir+"/") && !strings.HasPrefix(string(dir), transactionsDir+"/") {
				in.skip(delta.Path, errors.New("it has no place in the ledger"))
			}
		}
		for _, id := range slices.Sorted(maps.Keys(byArtifact)) {
			a, err := s.loadManifest(id, ours, manifestPath(id))
			if err != nil && !errors.Is(err, git.ErrReadFailed) {
				if a, err = s.loadManifest(id, theirs, manifestPath(id)); err == nil {
					in.edits[manifestPath(id)] = git.Entry{Mode: artifact.Regular, ID: a.manifestBlob}
				}
			}
			if in.skip(artifact.Path(manifestPath(id)), err) {
				continue
			}
			for _, delta := range byArtifact[id] {
				in.skip(delta.Path, s.admitRecord(in, batch, ours, a, delta, checkSigner))
			}
		}
	}
}

func anySigner(Receipt) error { return nil }

func (s *Store) admitRecord(in *incoming, batch *git.Batch, ours artifact.ObjectID, a *Artifact, delta git.Delta, checkSigner func(Receipt) error) error {
	blob := git.Entry{Mode: artifact.Regular, ID: delta.After.ID}
	_, name := delta.Path.Split()
	if name == manifestName {
		if delta.After.ID != a.manifestBlob {
			return errors.New("it does not match its id")
		}
		return nil
	}
	data, err := s.repo.ReadBlob(blob.ID, maxRecordBytes)
	if err != nil {
		return err
	}
	var one History
	if err := one.add(a.ID, name, data); err != nil {
		return err
	}
	for _, receipt := range one.Receipts {
		if err := checkSigner(receipt); err != nil {
			return err
		}
		in.receipts = append(in.receipts, a.ID)
		ledgerEdit{batch, in.edits}.indexPaths(receipt, a.Paths())
	}
	for _, claim := range one.Claims {
		if indexed, err := s.repo.Lookup(ours, transactionIndex(claim.Transaction)); err != nil {
			return err
		} else if !indexed.Exists() {
			in.edits[transactionIndex(claim.Transaction)] = blob
		}
	}
	in.edits[string(delta.Path)] = blob
	in.records++
	return nil
}
