package verify

import (
	"errors"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/verify/internal/landing"
)

// renamesOf returns the new name of each file that an artifact renames.
func (r *storeReader) renamesOf(a *records) (map[artifact.Path]artifact.Path, error) {
	if known, found := r.renames[a.ID]; found {
		return known, nil
	}
	renames, err := landing.Renames(a.Manifest, func(content artifact.Content) ([]byte, error) {
		data, err := r.merger.Read(content.Object)
		// No edit can be merged across a rename of such a file, so it need not be detected.
		if errors.Is(err, git.ErrTooLarge) || errors.Is(err, git.ErrMissing) {
			return nil, nil
		}
		return data, err
	})
	if err == nil {
		r.renames[a.ID] = renames
	}
	return renames, err
}

// otherName is an earlier or later name of a file. via lists the receipts whose renames
// lead from the older name to the newer.
type otherName struct {
	path artifact.Path
	via  []artifact.ID
}

// laterNames returns the names that receipts have given to the file at path.
func (r *storeReader) laterNames(path artifact.Path) ([]otherName, error) {
	return r.otherNames(path, func(known otherName, l link) (otherName, error) {
		if l.After.Exists() {
			return otherName{}, nil
		}
		renames, err := r.renamesOf(l.records)
		return otherName{renames[l.Path], append(slices.Clone(known.via), l.ID)}, err
	})
}

// formerNames returns the names from which receipts have moved a file to path.
func (r *storeReader) formerNames(path artifact.Path) ([]otherName, error) {
	return r.otherNames(path, func(known otherName, l link) (otherName, error) {
		if l.Before.Exists() {
			return otherName{}, nil
		}
		renames, err := r.renamesOf(l.records)
		for from, to := range renames {
			if to == l.Path {
				return otherName{from, append([]artifact.ID{l.ID}, known.via...)}, nil
			}
		}
		return otherName{}, err
	})
}

// otherNames follows renames from path, nearest first. next returns the name that a link of
// a known name leads to, if any. Several receipts can make the same rename, and some may be
// invalid, so a name is listed once for each.
func (r *storeReader) otherNames(path artifact.Path, next func(known otherName, l link) (otherName, error)) ([]otherName, error) {
	found, followed := []otherName{{path: path}}, map[artifact.Path]bool{}
	for n := 0; n < len(found); n++ {
		if followed[found[n].path] {
			continue
		}
		followed[found[n].path] = true
		links := r.linksAt(found[n].path)
		if err := links.readAll(); err != nil {
			return nil, err
		}
		for _, l := range links.loaded {
			if other, err := next(found[n], l); err != nil {
				return nil, err
			} else if other.path != "" && other.path != path {
				found = append(found, other)
			}
		}
	}
	return found[1:], nil
}
