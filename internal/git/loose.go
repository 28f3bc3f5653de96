package git

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/neutron/neutron/internal/git/object"
	"github.com/neutron/neutron/internal/record"
	"github.com/neutron/neutron/internal/sys/disk/durable"
)

// storeLoose writes each object of a batch as git does: under a temporary name, synced, then renamed. Git
// syncs the files one by one, each at the cost of a file system journal commit. Syncing them together needs
// only one.
func (r *Repo) storeLoose(b *Batch) error {
	files := make([]looseFile, len(b.objects))
	defer func() {
		for _, f := range files {
			if f.temp != nil && !f.placed {
				_, _ = f.temp.Close(), os.Remove(f.temp.Name())
			}
		}
	}()
	dirs := []string{r.objectDir}
	var group errgroup.Group
	group.SetLimit(8)
	for i, obj := range b.objects {
		f, hex := &files[i], string(obj.ID)
		f.name = filepath.Join(r.objectDir, hex[:2], hex[2:])
		dirs = append(dirs, filepath.Dir(f.name)) // even if it is there, whoever wrote it may not have synced that
		group.Go(func() error { return f.write(obj) })
	}
	err := group.Wait()
	for _, step := range []func(*looseFile) error{(*looseFile).sync, (*looseFile).publish} {
		for i := range files {
			if f := &files[i]; f.temp != nil && err == nil {
				group.Go(func() error { return step(f) })
			}
		}
		err = cmp.Or(err, group.Wait())
	}
	if err != nil {
		return fmt.Errorf("store objects: %w", err)
	}
	return durable.SyncDirs(dirs...)
}

type looseFile struct {
	temp   *os.File
	name   string
	placed bool
}

// write leaves temp nil if the object is there already.
func (f *looseFile) write(obj object.Unstored) error {
	// Touch an existing object, so that "git prune" keeps it until a ref names it.
	if now := time.Now(); os.Chtimes(f.name, now, now) == nil {
		return nil
	}
	data, err := obj.EncodeLoose()
	if err != nil {
		return err
	}
	if f.temp, err = createTemp(filepath.Dir(f.name)); err != nil {
		return err
	}
	if _, err = f.temp.Write(data); err == nil {
		durable.StartWriting(f.temp)
	}
	return err
}

func createTemp(dir string) (*os.File, error) {
	// "git prune" knows this prefix, and clears away what a kill leaves.
	name := filepath.Join(dir, "tmp_obj_"+record.Random()[:12])
	for tries := 0; ; tries++ { // "git gc" removes empty directories, even one that was just made
		file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o444)
		if !errors.Is(err, fs.ErrNotExist) || tries == 10 {
			return file, err
		}
		if err := os.Mkdir(dir, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
	}
}

func (f *looseFile) sync() error { return errors.Join(f.temp.Sync(), f.temp.Close()) }

func (f *looseFile) publish() error {
	err := os.Rename(f.temp.Name(), f.name)
	if f.placed = err == nil; !f.placed {
		if _, statErr := os.Stat(f.name); statErr == nil {
			return nil // another process has just stored it
		}
	}
	return err
}
