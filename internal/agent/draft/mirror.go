package draft

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// mirror makes to a copy of from, and writes only the files whose size, time or
// mode differ. It leaves every .git out, since that may lead to the real refs.
func mirror(ctx context.Context, from, to string) error {
	source, err := os.Lstat(from)
	if err != nil || ctx.Err() != nil {
		return errors.Join(err, ctx.Err())
	}
	target, _ := os.Lstat(to)
	if target != nil && !source.IsDir() && sameMetadata(from, to, source, target) {
		return nil
	}
	if target == nil {
		err = os.MkdirAll(filepath.Dir(to), 0o777)
	} else if !source.IsDir() || !target.IsDir() {
		err = removeAll(to)
	}
	switch {
	case err != nil:
		return err
	case source.IsDir():
		return mirrorDir(ctx, from, to)
	case source.Mode().Type() == fs.ModeSymlink:
		link, err := os.Readlink(from)
		return errors.Join(err, os.Symlink(link, to))
	case source.Mode().IsRegular():
		return copyFile(from, to, source)
	}
	return nil // a socket or a pipe
}

func mirrorDir(ctx context.Context, from, to string) error {
	wanted, err := namesIn(from)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(to, 0o777); err != nil {
		return err
	}
	present, err := os.ReadDir(to)
	for _, entry := range present {
		if _, keep := slices.BinarySearch(wanted, entry.Name()); !keep && err == nil {
			err = removeAll(filepath.Join(to, entry.Name()))
		}
	}
	for _, name := range wanted {
		err = cmp.Or(err, mirror(ctx, filepath.Join(from, name), filepath.Join(to, name)))
	}
	return err
}

func namesIn(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	var names []string
	for _, entry := range entries {
		if entry.Name() != ".git" {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

func sameMetadata(from, to string, source, target fs.FileInfo) bool {
	if source.Mode().Type() == fs.ModeSymlink {
		want, _ := os.Readlink(from)
		have, _ := os.Readlink(to)
		return want == have
	}
	return source.Mode() == target.Mode() && source.Size() == target.Size() && source.ModTime().Equal(target.ModTime())
}

func copyFile(from, to string, info fs.FileInfo) error {
	if clone(from, to) != nil {
		source, err := os.Open(from)
		if err != nil {
			return err
		}
		defer source.Close()
		target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(target, source)
		if err := errors.Join(err, target.Close()); err != nil {
			return err
		}
	}
	return errors.Join(os.Chmod(to, info.Mode()), os.Chtimes(to, info.ModTime(), info.ModTime()))
}

// differsFromMirror reports whether to differs from the copy that mirror would make of from.
func differsFromMirror(from, to string) bool {
	source, _ := os.Lstat(from)
	target, _ := os.Lstat(to)
	for _, info := range []fs.FileInfo{source, target} {
		if info != nil && info.Mode()&(fs.ModeSocket|fs.ModeNamedPipe|fs.ModeDevice) != 0 {
			return false
		} else if info != nil && !info.IsDir() {
			return source == nil || target == nil || !sameMetadata(from, to, source, target)
		}
	}
	theirs, _ := namesIn(from)
	ours, _ := namesIn(to)
	return slices.ContainsFunc(slices.Compact(slices.Sorted(slices.Values(append(ours, theirs...)))), func(name string) bool {
		return differsFromMirror(filepath.Join(from, name), filepath.Join(to, name))
	})
}
