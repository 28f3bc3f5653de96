package facts

import (
	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/record"
	"github.com/neutron/neutron/verify"
)

const viewedKind = "viewed"

func viewedName(by verify.Principal) string { return viewedKind + "-" + record.Sum([]byte(by)) }

// SetViewed records all the files of a proposal that a person has marked as viewed.
func (d Dir) SetViewed(id artifact.ID, by verify.Principal, paths []artifact.Path) error {
	w := record.NewWriter(viewedKind)
	record.PutAll(w, "path", paths)
	return d.write(id, viewedName(by), w.Sealed())
}

// Viewed returns what SetViewed recorded, and whether it has recorded anything, even no files.
func (d Dir) Viewed(id artifact.ID, by verify.Principal) (paths []artifact.Path, known bool) {
	data, _ := d.read(id, viewedName(by))
	r := record.NewReader(data, viewedKind)
	paths = record.All(r, "path", artifact.ParsePath)
	if r.CloseSealed() != nil {
		return nil, false
	}
	return paths, true
}
