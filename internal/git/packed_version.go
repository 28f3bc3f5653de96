package git

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/neutron/neutron/internal/sys/disk"
)

// packedVersion identifies one packed-refs file. Git replaces that file and never edits it, but a later one
// can have the same size, time and inode. Keeping the file open stops its inode from being reused.
// The zero value stands for a repository with no packed-refs.
type packedVersion struct {
	file *os.File
	info fs.FileInfo
}

func (r *Repo) packedRefsFile() string { return filepath.Join(r.CommonDir, string(PackedRefs)) }

// openPacked returns the version that is in place now. The caller reads what it needs, then calls keep.
func openPacked(name string) (packedVersion, error) {
	file, err := os.Open(name)
	if disk.IsAbsent(err) {
		return packedVersion{}, nil
	} else if err != nil {
		return packedVersion{}, err
	}
	info, err := file.Stat()
	if err != nil {
		_ = file.Close()
		return packedVersion{}, err
	}
	return packedVersion{file, info}, nil
}

// keep returns the version to store. On Windows it closes the file, because git could not replace an open
// one; there the file's id, size and time alone identify it.
func (v packedVersion) keep() packedVersion {
	if runtime.GOOS == "windows" {
		v.close()
		v.file = nil
	}
	return v
}

// isCurrent reports whether this version is known to be in place still.
func (v packedVersion) isCurrent(name string) bool {
	now, err := os.Stat(name)
	if v.info == nil {
		return disk.IsAbsent(err)
	}
	return err == nil && os.SameFile(v.info, now) && v.info.Size() == now.Size() && v.info.ModTime().Equal(now.ModTime())
}

func (v packedVersion) close() {
	if v.file != nil {
		_ = v.file.Close()
	}
}
