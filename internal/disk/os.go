package disk

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/neutron/neutron/internal/durable"
)

// OS is the real file system.
type OS struct{}

var errReplaced = errors.New("it was replaced while it was being opened")

// openDir walks to a directory. os.Root alone would follow a symlink that
// stays inside the base, such as one to .git, so each step is checked.
func openDir(p Place) (*os.Root, error) {
	dir, err := os.OpenRoot(p.Base)
	if err != nil || p.Path == "." || p.Path == "" {
		return dir, err
	}
	for name := range strings.SplitSeq(p.Path, "/") {
		inner, err := enter(dir, name)
		_ = dir.Close()
		if err != nil {
			return nil, err
		}
		dir = inner
	}
	return dir, nil
}

func enter(dir *os.Root, name string) (*os.Root, error) {
	seen, err := dir.Lstat(name)
	if err != nil {
		return nil, err
	}
	if !seen.IsDir() {
		return nil, syscall.ENOTDIR
	}
	inner, err := dir.OpenRoot(name)
	if err != nil {
		return nil, err
	}
	if opened, err := inner.Stat("."); err != nil || !os.SameFile(seen, opened) {
		_ = inner.Close()
		return nil, errors.Join(errReplaced, err)
	}
	return inner, nil
}

// in runs one operation on a name in its directory.
func in(op string, p Place, do func(dir *os.Root, name string) error) error {
	dir, err := openDir(p.Parent())
	if err == nil {
		defer dir.Close()
		err = do(dir, path.Base(p.Path))
	}
	if err == nil {
		return nil
	}
	switch local := err.(type) { //nolint:errorlint // only os.Root's own errors, which name just the last part
	case *fs.PathError:
		err = local.Err
	case *os.LinkError:
		err = local.Err
	case syscall.Errno:
	default:
		if !errors.Is(err, errReplaced) {
			return err
		}
	}
	return &fs.PathError{Op: op, Path: p.String(), Err: err}
}

// open opens a regular file or a directory, and never what a symlink names.
func open(p Place) (file *os.File, err error) {
	err = in("open", p, func(dir *os.Root, name string) error {
		seen, err := dir.Lstat(name)
		if err != nil {
			return err
		}
		if !seen.Mode().IsRegular() && !seen.IsDir() {
			return errReplaced
		}
		if file, err = dir.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0); err != nil {
			return err
		}
		if opened, err := file.Stat(); err != nil || !os.SameFile(seen, opened) {
			_ = file.Close()
			return errors.Join(errReplaced, err)
		}
		return nil
	})
	return file, err
}

func using(p Place, use func(*os.File) error) error {
	file, err := open(p)
	if err != nil {
		return err
	}
	defer file.Close()
	return use(file)
}

// Lstat implements FS.
func (OS) Lstat(p Place) (info fs.FileInfo, err error) {
	err = in("lstat", p, func(dir *os.Root, name string) error {
		info, err = dir.Lstat(name)
		return err
	})
	return info, err
}

// Open implements FS.
func (OS) Open(p Place) (io.ReadCloser, error) { return open(p) }

// Readlink implements FS.
func (OS) Readlink(p Place) (target string, err error) {
	err = in("readlink", p, func(dir *os.Root, name string) error {
		target, err = dir.Readlink(name)
		return err
	})
	return target, err
}

// ReadDir implements FS.
func (OS) ReadDir(p Place) (entries []fs.DirEntry, err error) {
	err = using(p, func(dir *os.File) error {
		entries, err = dir.ReadDir(-1)
		return err
	})
	return entries, err
}

// Create implements FS.
func (OS) Create(p Place, perm fs.FileMode, write func(io.Writer) error) error {
	return in("write", p, func(dir *os.Root, name string) error {
		file, err := dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
		if err != nil {
			return err
		}
		if err = write(file); err == nil && runtime.GOOS == "windows" {
			err = file.Sync() // only a handle that may write can sync there
		}
		if closeErr := file.Close(); err == nil {
			err = closeErr
		}
		return err
	})
}

// Symlink implements FS.
func (OS) Symlink(p Place, target string) error {
	return in("symlink", p, func(dir *os.Root, name string) error { return dir.Symlink(target, name) })
}

// Mkdir implements FS.
func (OS) Mkdir(p Place) error {
	return in("mkdir", p, func(dir *os.Root, name string) error { return dir.Mkdir(name, 0o777) })
}

// Chmod implements FS.
func (OS) Chmod(p Place, mode fs.FileMode) error {
	return using(p, func(file *os.File) error { return file.Chmod(mode) })
}

// Move implements FS.
func (OS) Move(from, to Place) error { return rename(from, to, false) }

// Replace implements FS.
func (OS) Replace(from, to Place) error { return rename(from, to, true) }

func rename(from, to Place, replace bool) error {
	return using(from.Parent(), func(fromDir *os.File) error {
		return using(to.Parent(), func(toDir *os.File) error {
			if err := renameAt(fromDir, from, toDir, to, replace); err != nil {
				return &os.LinkError{Op: "rename", Old: from.String(), New: to.String(), Err: err}
			}
			return nil
		})
	})
}

// refuseExisting stands in where the system cannot refuse to replace.
func refuseExisting(to Place) error {
	_, err := OS{}.Lstat(to)
	switch {
	case err == nil:
		return fs.ErrExist
	case IsAbsent(err):
		return nil
	}
	return err
}

// Unlink implements FS.
func (OS) Unlink(p Place) error {
	return in("unlink", p, func(dir *os.Root, name string) error { return dir.Remove(name) })
}

// Rmdir implements FS.
func (OS) Rmdir(p Place) error { return in("rmdir", p, removeDir) }

// Sync implements FS. Syncs that overlap share the file system's commits.
func (OS) Sync(places ...Place) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	var group errgroup.Group
	group.SetLimit(16)
	for _, p := range places {
		group.Go(func() error {
			return using(p, func(file *os.File) error {
				if info, err := file.Stat(); err == nil && info.IsDir() {
					return durable.SyncDir(file)
				}
				return file.Sync()
			})
		})
	}
	return group.Wait()
}
