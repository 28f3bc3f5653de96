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

// admission is what another copy of a shared ref has that ours should take.
type admission struct {
	edits      map[string]git.Entry
	records    int
	problems   []string               // with their files
	unreadable []string               // of ours
	spared     map[artifact.Path]bool // files of theirs that ours must not replace
	receipts   []artifact.ID          // that gained a receipt
	badObject  error                  // the first file of theirs whose content is missing or damaged
}

func newAdmission() *admission {
	return &admission{edits: map[string]git.Entry{}, spared: map[artifact.Path]bool{}}
}

func (a *admission) refuse(path artifact.Path, err error) {
	a.problems = append(a.problems, fmt.Sprintf("%s: %v", path, err))
}

// admitter checks the files in which their tree differs from ours.
type admitter func(batch *git.Batch, ours, theirs artifact.ObjectID) (*admission, error)

// admitNotes joins each note's records, and passes over the bad ones.
func (s *Store) admitNotes(batch *git.Batch, ours, theirs artifact.ObjectID) (*admission, error) {
	deltas, err := s.repo.DiffTrees(ours, theirs)
	if err != nil {
		return nil, err
	}
	result := newAdmission()
	for _, delta := range deltas {
		if !delta.After.Exists() {
			continue
		}
		blob, err := record.Hex[artifact.ObjectID](strings.ReplaceAll(string(delta.Path), "/", ""))
		if err != nil || len(blob) != len(theirs) || fanOut(blob) != string(delta.Path) {
			result.refuse(delta.Path, errors.New("it is not the name of a note"))
			continue
		}
		data, err := s.repo.ReadBlob(delta.After.ID, maxRecordBytes)
		if errors.Is(err, git.ErrReadFailed) {
			return nil, err
		} else if errors.Is(err, git.ErrBadObject) && delta.After.Mode != artifact.Submodule {
			result.badObject = cmp.Or(result.badObject, err)
		}
		incoming, flaw := salvageNotes(data)
		if flaw = errors.Join(err, flaw); flaw != nil {
			result.refuse(delta.Path, flaw)
			// What looks damaged here may be valid to a newer neutron.
			result.spared[delta.Path] = countUnknown(data) > countUnknown(encodeNotes(incoming))
		}
		oldPath, known, err := s.readNotes(ours, blob)
		if errors.Is(err, git.ErrReadFailed) {
			return nil, err
		} else if err != nil {
			result.unreadable = append(result.unreadable, fmt.Sprintf("%s: %v", delta.Path, err))
			result.spared[delta.Path] = true
			continue
		}
		joined := encodeNotes(slices.Concat(known, incoming))
		if len(joined) > maxRecordBytes {
			result.refuse(delta.Path, errors.New("the notes are too long"))
			result.spared[delta.Path] = countUnknown(data) > 0
			continue
		}
		all, err := parseNotes(joined)
		if err != nil {
			return nil, err
		}
		if len(all) > len(known) {
			if result.records += len(all) - len(known); oldPath != "" {
				result.edits[oldPath] = git.Entry{}
			}
			result.edits[string(delta.Path)] = batch.Blob(joined)
		}
	}
	return result, nil
}

// salvageNotes returns the records that are valid by themselves, and the first flaw.
func salvageNotes(data []byte) ([]Note, error) {
	notes, flaw := parseNotes(data)
	if flaw == nil {
		return notes, nil
	}
	for _, part := range splitNotes(data)[1:] {
		if note, err := parseAnyNote(part); err == nil {
			notes = append(notes, note)
		}
	}
	return notes, flaw
}

// admitLedger takes the records that check out, and builds their index entries
// afresh instead of trusting theirs. credible may hold a receipt back.
func (s *Store) admitLedger(credible func(Receipt) error) admitter {
	return func(batch *git.Batch, ours, theirs artifact.ObjectID) (*admission, error) {
		deltas, err := s.repo.DiffTrees(ours, theirs)
		if err != nil {
			return nil, err
		}
		result := newAdmission()
		byArtifact := map[artifact.ID][]git.Delta{}
		for _, delta := range deltas {
			if !delta.After.Exists() {
				continue
			}
			dir, _ := delta.Path.Split()
			hex, isRecord := strings.CutPrefix(string(dir), artifactsDir+"/")
			if id, err := record.Digest[artifact.ID](strings.ReplaceAll(hex, "/", "")); isRecord && err == nil && artifactDir(id) == string(dir) {
				byArtifact[id] = append(byArtifact[id], delta)
			} else if !strings.HasPrefix(string(dir), pathsDir+"/") && !strings.HasPrefix(string(dir), transactionsDir+"/") {
				result.refuse(delta.Path, errors.New("it has no place in the ledger"))
			}
		}
		for _, id := range slices.Sorted(maps.Keys(byArtifact)) {
			manifest := artifactDir(id) + "/" + manifestName
			a, err := s.loadManifest(id, ours, manifest)
			if errors.Is(err, git.ErrReadFailed) {
				return nil, err
			} else if err != nil {
				if a, err = s.loadManifest(id, theirs, manifest); errors.Is(err, git.ErrReadFailed) {
					return nil, err
				} else if err != nil {
					result.refuse(artifact.Path(manifest), err)
					continue
				}
				result.edits[manifest] = git.Entry{Mode: artifact.Regular, ID: a.manifestBlob}
			}
			for _, delta := range byArtifact[id] {
				if err := s.admitRecord(batch, result, ours, a, delta, credible); errors.Is(err, git.ErrReadFailed) {
					return nil, err
				} else if err != nil {
					result.refuse(delta.Path, err)
				}
			}
		}
		return result, nil
	}
}

func (s *Store) admitRecord(batch *git.Batch, result *admission, ours artifact.ObjectID, a *Artifact, delta git.Delta, credible func(Receipt) error) error {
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
		if err := credible(receipt); err != nil {
			return err
		}
		result.receipts = append(result.receipts, a.ID)
		for _, path := range a.Paths() {
			result.edits[pathIndex(path, receipt)] = batch.Blob(nil)
		}
	}
	for _, claim := range one.Claims {
		if taken, err := s.repo.Lookup(ours, transactionIndex(claim.Transaction)); err != nil {
			return err
		} else if !taken.Exists() {
			result.edits[transactionIndex(claim.Transaction)] = blob
		}
	}
	result.edits[string(delta.Path)] = blob
	result.records++
	return nil
}
