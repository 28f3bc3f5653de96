package git

import (
	"bytes"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"golang.org/x/sync/errgroup"

	"github.com/neutron/neutron/internal/durable"
	"github.com/neutron/neutron/internal/record"
)

// storeLoose writes each object of a batch as git does: whole and synced under
// a temporary name, then moved into place. Git syncs one file after the other,
// which costs a commit of the file system's journal each; these share one.
func (r *Repo) storeLoose(b *Batch) error {
	var fresh []*looseFile
	defer func() {
		for _, f := range fresh {
			if !f.placed {
				_, _ = f.temp.Close(), os.Remove(f.temp.Name())
			}
		}
	}()
	dirs := []string{r.objectDir}
	var encoder looseEncoder
	for _, hash := range b.order {
		hex := hash.String()
		name := filepath.Join(r.objectDir, hex[:2], hex[2:])
		dirs = append(dirs, filepath.Dir(name)) // whoever wrote it before may not have synced that
		// A new time keeps "git prune" off an object that no ref names yet.
		if now := time.Now(); os.Chtimes(name, now, now) == nil {
			continue
		}
		data, err := encoder.encode(b.objects.byHash[hash])
		if err != nil {
			return err
		}
		temp, err := createTemp(filepath.Dir(name))
		if err != nil {
			return err
		}
		fresh = append(fresh, &looseFile{temp: temp, name: name})
		if _, err := temp.Write(data); err != nil {
			return err
		}
		durable.StartWriting(temp)
	}
	var group errgroup.Group
	for _, f := range fresh {
		group.Go(f.sync)
	}
	err := group.Wait()
	for _, f := range fresh {
		if err == nil {
			err = f.publish()
		}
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

// looseEncoder reuses its compressor, which is costly to make.
type looseEncoder struct {
	compressor *zlib.Writer
	out        bytes.Buffer
}

func (e *looseEncoder) encode(obj plumbing.EncodedObject) ([]byte, error) {
	body, err := obj.Reader()
	if err != nil {
		return nil, err
	}
	defer body.Close()
	data, err := io.ReadAll(io.LimitReader(body, obj.Size()+1))
	if err != nil {
		return nil, err
	}
	if _, streamed := obj.(*streamedBlob); streamed && plumbing.ComputeHash(obj.Type(), data) != obj.Hash() {
		return nil, errors.New("a file changed while it was being stored")
	}
	if e.out.Reset(); e.compressor == nil {
		e.compressor, _ = zlib.NewWriterLevel(&e.out, zlib.BestSpeed) // as core.looseCompression; the level is valid
	} else {
		e.compressor.Reset(&e.out)
	}
	_, headerErr := fmt.Fprintf(e.compressor, "%s %d\x00", obj.Type(), len(data))
	_, dataErr := e.compressor.Write(data)
	err = errors.Join(headerErr, dataErr, e.compressor.Close())
	return e.out.Bytes(), err
}
