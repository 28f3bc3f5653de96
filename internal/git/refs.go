package git

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/sys/disk/durable"
)

// RefName is the full name of a ref.
type RefName string

// Refs returns the refs that have one of the given names or lie below one.
// Unlike rev-parse, it never takes a branch or tag of a similar name instead.
func (r *Repo) Refs(patterns ...RefName) (map[RefName]artifact.ObjectID, error) {
	if refs, ok := r.readRefs(patterns); ok {
		return refs, nil
	}
	return r.askForRefs(patterns)
}

func (r *Repo) askForRefs(patterns []RefName) (map[RefName]artifact.ObjectID, error) {
	args := []string{"for-each-ref", "--format=%(objectname) %(refname)"}
	for _, pattern := range patterns {
		args = append(args, string(pattern))
	}
	out, err := r.runDetached(command(args...))
	if err != nil {
		return nil, err
	}
	refs := map[RefName]artifact.ObjectID{}
	for item := range strings.Lines(string(out)) {
		id, name, _ := strings.Cut(strings.TrimSuffix(item, "\n"), " ")
		refs[RefName(name)] = artifact.ObjectID(id)
	}
	return refs, nil
}

// RefUpdate moves one ref if it still has the value Old. An empty id means
// that the ref does not exist.
type RefUpdate struct {
	Name     RefName
	Old, New artifact.ObjectID
}

// UpdateRefs makes all the updates or none, durably.
func (w processWriter) UpdateRefs(updates ...RefUpdate) error {
	var script strings.Builder
	dirs := []string{filepath.Join(w.repo.CommonDir, "reftable")}
	for _, u := range updates {
		script.WriteString("option no-deref\n")
		switch {
		case u.New == "":
			fmt.Fprintf(&script, "delete %s %s\n", u.Name, u.Old)
		case u.Old == "":
			fmt.Fprintf(&script, "create %s %s\n", u.Name, u.New)
		default:
			fmt.Fprintf(&script, "update %s %s %s\n", u.Name, u.New, u.Old)
		}
		for dir := path.Dir(string(u.Name)); dir != "."; dir = path.Dir(dir) {
			dirs = append(dirs, filepath.Join(w.repo.CommonDir, dir))
		}
	}
	if err := w.repo.updater.commit(script.String()); err != nil {
		return err
	}
	return durable.SyncDirs(dirs...)
}

// RefLock is a lock file that git holds, or held when it died.
type RefLock struct {
	File     string
	Modified time.Time
	Target   artifact.ObjectID // what the ref was to become; empty if git had not said yet
}

// PackedRefs names the file that git locks as well when it deletes a ref.
const PackedRefs RefName = "packed-refs"

// LockOn returns the lock on a ref, or nil.
func (r *Repo) LockOn(name RefName) (*RefLock, error) {
	file := filepath.Join(r.CommonDir, string(name)+".lock")
	info, err := os.Lstat(file)
	var content []byte
	if err == nil {
		content, err = os.ReadFile(file)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return &RefLock{file, info.ModTime(), artifact.ObjectID(strings.TrimSpace(string(content)))}, nil
}

// branch returns the ref that HEAD points at, or "" if it is detached or cannot
// be read. It is for choosing defaults.
func (r *Repo) branch() RefName {
	name, _ := r.symbolicRef("HEAD")
	return name
}

// symbolicRef returns what a ref points at, or "" if it is missing or not symbolic.
func (r *Repo) symbolicRef(name RefName) (RefName, error) {
	out, err := r.runDetached(command("symbolic-ref", "--quiet", string(name)))
	if exitedWith(err, 1) {
		return "", nil
	}
	return RefName(line(out)), err
}
