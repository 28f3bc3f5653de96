//go:build !linux && !darwin

package worktree

import (
	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/git/index"
)

// dirStack looks files up by their whole paths here.
type dirStack struct{ tree *Tree }

func newDirStack(root string) *dirStack {
	return &dirStack{&Tree{repo: &git.Repo{Root: root}, realDirs: map[artifact.Path]bool{"": true}}}
}

func (*dirStack) close() {}

// stat has no change time to go by, so size and modification time must do.
func (s *dirStack) stat(path artifact.Path) (statData, bool) {
	if dir, _ := path.Split(); !s.tree.isRealDir(dir) {
		return statData{}, false
	}
	info, _ := s.tree.lstat(path)
	if info == nil {
		return statData{}, false
	}
	return statData{mode: info.Mode(), size: info.Size(), modified: index.StampOf(info.ModTime().Unix(), int64(info.ModTime().Nanosecond()))}, true
}
