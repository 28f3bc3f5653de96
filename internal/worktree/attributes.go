package worktree

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/disk"
	"github.com/neutron/neutron/internal/git"
)

// AttributesName is the name of the files that say how Git converts content.
const AttributesName = ".gitattributes"

// FiltersAfter returns the conversions that hold for the changed paths once the
// changes are made. If those touch an attributes file, it lays out the ones
// that will apply in dir, which the caller removes.
func FiltersAfter(repo *git.Repo, changes []artifact.Change, dir string) (git.Filters, error) {
	changed, relevant := map[artifact.Path]artifact.Content{}, map[artifact.Path]bool{AttributesName: true}
	for _, change := range changes {
		if _, name := change.Path.Split(); name == AttributesName {
			changed[change.Path] = change.After
		}
		for parent := range change.Path.Parents() {
			if change.After.Exists() {
				relevant[parent+"/"+AttributesName] = true
			}
		}
	}
	if len(changed) == 0 {
		return repo.Filters(), nil
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return git.Filters{}, err
	}
	for path := range relevant {
		var text []byte
		var err error
		if content, isChanged := changed[path]; !isChanged {
			text, err = readIfRegular(disk.Place{Base: repo.Root, Path: string(path)})
		} else if content.Exists() && content.Mode != artifact.Symlink {
			text, err = repo.ReadBlob(content.Object, content.Size)
		}
		if name := filepath.Join(dir, string(path)); err == nil && len(text) > 0 {
			err = errors.Join(os.MkdirAll(filepath.Dir(name), 0o777), os.WriteFile(name, text, 0o666))
		}
		if err != nil {
			return git.Filters{}, err
		}
	}
	return repo.WithWorkTree(dir).Filters(), nil
}

func readIfRegular(p disk.Place) ([]byte, error) {
	info, err := disk.OS{}.Lstat(p)
	if disk.IsAbsent(err) || err == nil && info.Mode()&fs.ModeType != 0 {
		return nil, nil
	}
	return disk.ReadFile(disk.OS{}, p)
}
