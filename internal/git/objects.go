package git

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/odb"
	"github.com/neutron/neutron/internal/recent"
)

// ErrBadObject marks an object that is missing, of the wrong type or damaged.
var ErrBadObject = errors.New("missing or damaged object")

// ErrWrongSize marks content that is not as long as it was said to be.
var ErrWrongSize = errors.New("the content changed length while it was read")

// streamAbove is the size from which a blob is not held in memory.
const streamAbove = 4 << 20

// objectReader reads objects from their files where it can. For the rest it
// talks to one "git cat-file", which it starts on first use.
type objectReader struct {
	repo     *Repo
	borrowed []string // object directories of another repository

	setUp sync.Once
	files *odb.DB
	trees *recent.Cache[artifact.ObjectID, []TreeEntry]

	mu     sync.Mutex // for the conversation with git
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	stdout *bufio.Reader
	stderr stderrHead
}

// ready waits with the set-up until the repository knows where its objects are.
func (o *objectReader) ready() *objectReader {
	o.setUp.Do(func() {
		o.files, o.trees = odb.New(append(o.repo.ownObjectDirs(), o.borrowed...)...), recent.New[artifact.ObjectID, []TreeEntry](maxCachedEntries)
	})
	return o
}

func (r *Repo) ownObjectDirs() []string {
	if r.Getenv("GIT_QUARANTINE_PATH") != "" { // a pre-receive hook, where the first has only what is pushed
		return []string{r.objectDir, filepath.Join(r.CommonDir, "objects")}
	}
	return []string{r.objectDir}
}

func (o *objectReader) start() error {
	cmd := o.repo.prepareDetached(command("cat-file", "--batch-command"))
	o.stderr = nil
	cmd.Stderr = &o.stderr
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	o.cmd, o.stdin, o.stdout = cmd, stdin, bufio.NewReaderSize(stdout, 64<<10)
	return nil
}

func (o *objectReader) close() {
	o.ready().files.Close()
	o.mu.Lock()
	defer o.mu.Unlock()
	o.stop()
}

func (o *objectReader) stop() {
	if o.cmd != nil {
		_ = o.stdin.Close()
		_ = o.cmd.Process.Kill() // it only reads, and may be blocked on a full pipe
		_ = o.cmd.Wait()
		o.cmd = nil
	}
}

// broken restarts the conversation after git has died or lost its place.
func (o *objectReader) broken(id artifact.ObjectID, cause error) error {
	o.stop()
	if bytes.Contains(o.stderr, []byte("from promisor remote")) {
		return fault.New(fault.HistoryIncomplete, "%w %s: this partial clone could not fetch it", ErrBadObject, id).
			Next("check that 'git fetch' reaches the remote, then run the command again")
	}
	if said := strings.TrimSpace(string(o.stderr)); said != "" {
		return fmt.Errorf("%w %s: %s", ErrBadObject, id, said)
	}
	return fmt.Errorf("read object %s: %w", id, cause)
}

// hashOf accepts a whole id in lower case.
func hashOf(id artifact.ObjectID) (plumbing.Hash, bool) {
	hash := plumbing.NewHash(string(id))
	return hash, hash.String() == string(id)
}

// ask sends one request and reads the header of the reply.
func (o *objectReader) ask(verb string, id artifact.ObjectID) (kind string, size int64, err error) {
	if _, valid := hashOf(id); !valid {
		return "", 0, fmt.Errorf("%w %q", ErrBadObject, id)
	}
	if o.cmd == nil {
		if err := o.start(); err != nil {
			return "", 0, err
		}
	}
	if _, err := fmt.Fprintf(o.stdin, "%s %s\n", verb, id); err != nil {
		return "", 0, o.broken(id, err)
	}
	header, err := o.stdout.ReadString('\n')
	if err != nil {
		return "", 0, o.broken(id, err)
	}
	fields := strings.Fields(header)
	if len(fields) != 3 {
		return "", 0, fmt.Errorf("%w %s", ErrBadObject, id)
	}
	if size, err = strconv.ParseInt(fields[2], 10, 64); err != nil {
		return "", 0, o.broken(id, err)
	}
	return fields[1], size, nil
}

var errTooLarge = errors.New("object is too large")

// readFile is read without git, for the objects where that is simple.
func (o *objectReader) readFile(id artifact.ObjectID, want plumbing.ObjectType, limit int64) ([]byte, bool) {
	hash, valid := hashOf(id)
	if !valid {
		return nil, false
	}
	return o.ready().files.Read(hash, want, min(limit, streamAbove))
}

// read returns an object of at most limit bytes. It checks the content against
// the id, which git does not do when it reads.
func (o *objectReader) read(id artifact.ObjectID, want plumbing.ObjectType, limit int64) ([]byte, error) {
	if data, ok := o.readFile(id, want, limit); ok {
		return data, nil
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	kind, size, err := o.ask("contents", id)
	if err != nil {
		return nil, err
	}
	if size > limit {
		o.stop()
		return nil, fmt.Errorf("%w: %s has %d bytes", errTooLarge, id, size)
	}
	data := make([]byte, size+1) // the reply ends with a newline
	if _, err := io.ReadFull(o.stdout, data); err != nil {
		return nil, o.broken(id, err)
	}
	data = data[:size]
	if kind != want.String() || idOf(want, data) != id {
		return nil, fmt.Errorf("%w %s", ErrBadObject, id)
	}
	return data, nil
}

func idOf(kind plumbing.ObjectType, data []byte) artifact.ObjectID {
	return artifact.ObjectID(plumbing.ComputeHash(kind, data).String())
}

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
		if errors.Is(err, errTooLarge) {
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
