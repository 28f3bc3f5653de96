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
	"github.com/neutron/neutron/internal/git/object"
	"github.com/neutron/neutron/internal/sys/cache"
)

// ErrBadObject marks an object that is missing, of the wrong type or damaged.
var ErrBadObject = errors.New("missing or damaged object")

// ErrMissing is the ErrBadObject of an object that git says it does not have.
var ErrMissing = fmt.Errorf("%w", ErrBadObject)

// ErrTooLarge marks an object that is over the limit that the caller gave.
var ErrTooLarge = errors.New("object is too large")

// ErrReadFailed marks a read that git did not answer. The object may be intact, so
// no caller may pass over it as damage. Git also dies of some damage, so if it gave
// a reason the error is an ErrBadObject too.
var ErrReadFailed = errors.New("cannot read object")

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
	files *object.DB
	trees *cache.Cache[artifact.ObjectID, []TreeEntry]

	mu     sync.Mutex // for the conversation with git
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	stdout *bufio.Reader
	stderr stderrHead
}

// ready waits with the set-up until the repository knows where its objects are.
func (o *objectReader) ready() *objectReader {
	o.setUp.Do(func() {
		o.files, o.trees = object.New(append(o.repo.ownObjectDirs(), o.borrowed...)...), cache.New[artifact.ObjectID, []TreeEntry](maxCachedEntries)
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
		return fmt.Errorf("%w: %w %s: %s", ErrReadFailed, ErrBadObject, id, said)
	}
	return fmt.Errorf("%w %s: %w", ErrReadFailed, id, cause)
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
			return "", 0, fmt.Errorf("%w %s: %w", ErrReadFailed, id, err)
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
	if len(fields) == 2 && fields[1] == "missing" {
		return "", 0, fmt.Errorf("%w %s", ErrMissing, id)
	} else if len(fields) != 3 {
		return "", 0, fmt.Errorf("%w %s", ErrBadObject, id)
	}
	if size, err = strconv.ParseInt(fields[2], 10, 64); err != nil {
		return "", 0, o.broken(id, err)
	}
	return fields[1], size, nil
}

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
	if err := o.repo.intercept("read", string(id)); err != nil {
		return nil, err
	}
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
		return nil, fmt.Errorf("%w: %s has %d bytes", ErrTooLarge, id, size)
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
