package verify

import (
	"errors"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/verify/internal/landing"
)

// renamesOf returns the new name of each file that an artifact renames.
func (r *ledger) renamesOf(a *applied) (map[artifact.Path]artifact.Path, error) {
	if known, found := r.renames[a.ID]; found {
		return known, nil
	}
	renames, err := landing.Renames(a.Manifest, func(content artifact.Content) ([]byte, error) {
		data, err := r.merger.Read(content.Object)
		// Nothing can be merged across such a rename, so it need not be found.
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

// alias is another name of a file, with the receipts whose renames lead from the
// older name to the newer.
type alias struct {
	path artifact.Path
	via  []artifact.ID
}

// laterNames returns the names that receipts have given to the file at path.
func (r *ledger) laterNames(path artifact.Path) ([]alias, error) {
	return r.aliases(path, func(known alias, l link) (alias, error) {
		if l.After.Exists() {
			return alias{}, nil
		}
		renames, err := r.renamesOf(l.applied)
		return alias{renames[l.Path], append(slices.Clone(known.via), l.ID)}, err
	})
}

// formerNames returns the names from which receipts have moved a file to path.
func (r *ledger) formerNames(path artifact.Path) ([]alias, error) {
	return r.aliases(path, func(known alias, l link) (alias, error) {
		if l.Before.Exists() {
			return alias{}, nil
		}
		renames, err := r.renamesOf(l.applied)
		for from, to := range renames {
			if to == l.Path {
				return alias{from, append([]artifact.ID{l.ID}, known.via...)}, nil
			}
		}
		return alias{}, err
	})
}

// aliases follows renames from path, nearest first. next returns the name that a
// link of a known name leads to, if any. Several receipts can make one rename, and
// not all of them need stand, so a name may be listed once for each.
func (r *ledger) aliases(path artifact.Path, next func(known alias, l link) (alias, error)) ([]alias, error) {
	found, followed := []alias{{path: path}}, map[artifact.Path]bool{}
	for n := 0; n < len(found); n++ {
		if followed[found[n].path] {
			continue
		}
		followed[found[n].path] = true
		trail := r.trail(found[n].path)
		if err := trail.readAll(); err != nil {
			return nil, err
		}
		for _, l := range trail.links {
			if other, err := next(found[n], l); err != nil {
				return nil, err
			} else if other.path != "" && other.path != path {
				found = append(found, other)
			}
		}
	}
	return found[1:], nil
}
