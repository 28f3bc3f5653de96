package git

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os/exec"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/neutron/neutron/artifact"
)

// BlobID returns the id that a blob of this content has.
func BlobID(data []byte) artifact.ObjectID { return idOf(plumbing.BlobObject, data) }

// BlobIDOf is BlobID for content that streams. size must be its length.
func BlobIDOf(size int64, r io.Reader) (artifact.ObjectID, error) {
	hasher := plumbing.NewHasher(plumbing.BlobObject, size)
	// Under a limit, io.Copy makes a buffer no larger than that. One byte more
	// is enough to give a file that has grown another id.
	if _, err := io.Copy(hasher, io.LimitReader(r, size+1)); err != nil {
		return "", err
	}
	return artifact.ObjectID(hasher.Sum().String()), nil
}

// Describe computes everything that a manifest says about some content.
func Describe(mode artifact.Mode, size int64, r io.Reader) (artifact.Content, error) {
	hasher := plumbing.NewHasher(plumbing.BlobObject, size)
	counted := &io.LimitedReader{R: r, N: size + 1}
	digest, err := artifact.SumReader(io.TeeReader(counted, hasher))
	if err != nil {
		return artifact.Content{}, err
	}
	if counted.N != 1 {
		return artifact.Content{}, ErrWrongSize
	}
	return artifact.Content{Mode: mode, Size: size, Digest: digest, Object: artifact.ObjectID(hasher.Sum().String())}, nil
}

// ReadBlob returns a blob of at most limit bytes.
func (r *Repo) ReadBlob(id artifact.ObjectID, limit int64) ([]byte, error) {
	return r.objects.read(id, plumbing.BlobObject, limit)
}

// BlobSize returns the length of a blob.
func (r *Repo) BlobSize(id artifact.ObjectID) (int64, error) {
	const quickerToRead = 16 << 10
	if err := r.intercept("read", string(id)); err != nil {
		return 0, err
	}
	if data, ok := r.objects.readFile(id, plumbing.BlobObject, quickerToRead); ok {
		return int64(len(data)), nil
	}
	r.objects.mu.Lock()
	defer r.objects.mu.Unlock()
	kind, size, err := r.objects.ask("info", id)
	if err == nil && kind != "blob" {
		return 0, fmt.Errorf("%w %s", ErrBadObject, id)
	}
	return size, err
}

// OpenBlob streams a blob whose size the caller knows.
func (r *Repo) OpenBlob(id artifact.ObjectID, size int64) (io.ReadCloser, error) {
	if size <= streamAbove {
		data, err := r.ReadBlob(id, streamAbove)
		if errors.Is(err, ErrTooLarge) {
			err = fmt.Errorf("%w %s", ErrBadObject, id)
		}
		return io.NopCloser(bytes.NewReader(data)), err
	}
	if _, err := r.BlobSize(id); err != nil {
		return nil, err
	}
	stream := &blobStream{id: id, cmd: r.prepareDetached(call{
		args:   []string{"cat-file", "blob", string(id)},
		config: []string{"core.bigFileThreshold=4m"},
	})}
	var err error
	if stream.stdout, err = stream.cmd.StdoutPipe(); err != nil {
		return nil, err
	}
	return stream, stream.cmd.Start()
}

type blobStream struct {
	id     artifact.ObjectID
	cmd    *exec.Cmd
	stdout io.Reader
	end    error
}

func (s *blobStream) Read(p []byte) (int, error) {
	if s.end != nil {
		return 0, s.end
	}
	n, err := s.stdout.Read(p)
	if errors.Is(err, io.EOF) {
		if s.cmd.Wait() != nil {
			err = fmt.Errorf("%w %s", ErrBadObject, s.id)
		}
		s.end = err
	}
	return n, err
}

func (s *blobStream) Close() error {
	if s.end == nil {
		s.end = io.ErrClosedPipe
		_ = s.cmd.Process.Kill()
		_ = s.cmd.Wait()
	}
	return nil
}

// ContentOf describes a stored blob, or returns the zero Content for no entry.
func (r *Repo) ContentOf(entry Entry) (artifact.Content, error) {
	switch entry.Mode {
	case "":
		return artifact.Content{}, nil
	case artifact.Submodule: // the commit lives in another repository
		return artifact.Content{Mode: entry.Mode, Digest: artifact.Sum([]byte(entry.ID)), Object: entry.ID}, nil
	}
	if err := r.intercept("read", string(entry.ID)); err != nil {
		return artifact.Content{}, err
	}
	if data, ok := r.objects.readFile(entry.ID, plumbing.BlobObject, streamAbove); ok {
		return artifact.Content{Mode: entry.Mode, Size: int64(len(data)), Digest: artifact.Sum(data), Object: entry.ID}, nil
	}
	size, err := r.BlobSize(entry.ID)
	if err != nil {
		return artifact.Content{}, err
	}
	blob, err := r.OpenBlob(entry.ID, size)
	if err != nil {
		return artifact.Content{}, err
	}
	defer blob.Close()
	content, err := Describe(entry.Mode, size, blob)
	if err == nil && content.Object != entry.ID {
		err = fmt.Errorf("%w %s", ErrBadObject, entry.ID)
	}
	return content, err
}
