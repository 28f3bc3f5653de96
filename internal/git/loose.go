package git

import (
	"bytes"
	"cmp"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/adler32"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"golang.org/x/sync/errgroup"

	"github.com/neutron/neutron/internal/record"
	"github.com/neutron/neutron/internal/sys/disk/durable"
)

// storeLoose writes each object of a batch as git does: whole and synced under
// a temporary name, then moved into place. Git syncs one file after the other,
// which costs a commit of the file system's journal each; these share one.
func (r *Repo) storeLoose(b *Batch) error {
	files := make([]looseFile, len(b.order))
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
	for i, hash := range b.order {
		f, hex := &files[i], hash.String()
		f.name = filepath.Join(r.objectDir, hex[:2], hex[2:])
		dirs = append(dirs, filepath.Dir(f.name)) // even if it is there, whoever wrote it may not have synced that
		group.Go(func() error { return f.write(b.objects.byHash[hash]) })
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
func (f *looseFile) write(obj plumbing.EncodedObject) error {
	// A new time keeps "git prune" off an object that no ref names yet.
	if now := time.Now(); os.Chtimes(f.name, now, now) == nil {
		return nil
	}
	data, err := encodeLoose(obj)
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

func encodeLoose(obj plumbing.EncodedObject) ([]byte, error) {
	data := fmt.Appendf(nil, "%s %d\x00", obj.Type(), obj.Size())
	body, err := obj.Reader()
	if err != nil {
		return nil, err
	}
	defer body.Close()
	content, err := io.ReadAll(io.LimitReader(body, obj.Size()+1))
	if err != nil {
		return nil, err
	}
	if _, streamed := obj.(*streamedBlob); streamed && plumbing.ComputeHash(obj.Type(), content) != obj.Hash() {
		return nil, errors.New("a file changed while it was being stored")
	}
	// A small file takes a block of the disk anyway, and a tree is mostly ids.
	const block = 4000
	if data = append(data, content...); len(data) <= block || obj.Type() == plumbing.TreeObject && len(data) <= math.MaxUint16 {
		return uncompressed(data), nil
	}
	var out bytes.Buffer
	compressor, _ := zlib.NewWriterLevel(&out, zlib.BestSpeed) // git's level for loose objects
	_, err = compressor.Write(data)
	err = errors.Join(err, compressor.Close())
	return out.Bytes(), err
}

// uncompressed returns a zlib stream of one stored block. Making a compressor
// for that would take longer than writing the file.
func uncompressed(data []byte) []byte {
	size := uint16(len(data))
	out := binary.LittleEndian.AppendUint16(binary.LittleEndian.AppendUint16([]byte{0x78, 0x01, 0x01}, size), ^size)
	return binary.BigEndian.AppendUint32(append(out, data...), adler32.Checksum(data))
}
