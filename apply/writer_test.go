//go:build unix

package apply

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/sys/disk"
	"github.com/neutron/neutron/refs"
)

// Each case is first rolled back from its last write, and then applied.
func TestWriter(t *testing.T) {
	t.Parallel()
	a, b, dir := plainFile("a\n"), plainFile("bb\n"), node{mode: fs.ModeDir}
	long := strings.Repeat("n", 255)
	deep := strings.Repeat(long+"/", 2) + long
	for name, c := range map[string]struct {
		files, edits picture
		want         picture
		perms        map[string]fs.FileMode
	}{
		"file to directory":    {files: picture{"x": a}, edits: picture{"x": {}, "x/y/z": b}, want: picture{"x": dir, "x/y": dir, "x/y/z": b}},
		"directory to file":    {files: picture{"x/y/z": a, "x/empty": {mode: fs.ModeDir | 0o700}}, edits: picture{"x/y/z": {}, "x": b}, want: picture{"x": b}},
		"symlink to directory": {files: picture{"x": linkTo("d"), "d/y": a}, edits: picture{"x": {}, "x/y": b}, want: picture{"x": dir, "x/y": b, "d": dir, "d/y": a}},
		"symlink to file":      {files: picture{"x": linkTo("y"), "y": a}, edits: picture{"x": b}, want: picture{"x": b, "y": a}},
		"symlink retargeted":   {files: picture{"x": linkTo("y"), "y": a}, edits: picture{"x": linkTo("../z")}, want: picture{"x": linkTo("../z"), "y": a}},
		"swap":                 {files: picture{"x": a, "y": b}, edits: picture{"x": b, "y": a}, want: picture{"x": b, "y": a}},
		"case of a file":       {files: picture{"Name": a}, edits: picture{"Name": {}, "name": a}, want: picture{"name": a}},
		"case of a directory":  {files: picture{"Dir/x": a}, edits: picture{"Dir/x": {}, "dir/x": b}, want: picture{"dir": dir, "dir/x": b}},
		"emptied directories": {
			files: picture{"p/q/r/x": a, "p/q": {mode: fs.ModeDir | fs.ModeSticky | 0o710}, "s/x": a, "s/y": a, "idle": {mode: fs.ModeDir | 0o755}},
			edits: picture{"p/q/r/x": {}, "s/x": {}}, want: picture{"s": dir, "s/y": a, "idle": dir},
		},
		"permission bits": {
			files: picture{"private": {0o600, "a\n"}, "open": {0o666, "a\n"}, "script": {0o750, "a\n"}, "up": {0o640, "a\n"}, "down": {0o770, "a\n"}},
			edits: picture{"private": b, "open": b, "script": {0o755, "bb\n"}, "up": {0o755, "a\n"}, "down": a},
			want:  picture{"private": b, "open": b, "script": b, "up": a, "down": a},
			perms: map[string]fs.FileMode{"private": 0o600, "open": 0o666, "script": 0o750, "up": 0o750, "down": 0o660},
		},
		"read-only files": {
			files: picture{"x": {0o444, "a\n"}, "y": {0o400, "a\n"}}, edits: picture{"x": b, "y": {}},
			want: picture{"x": b}, perms: map[string]fs.FileMode{"x": 0o444},
		},
		"longest names": {
			files: picture{deep: a}, edits: picture{deep: b, "m" + long[1:]: a},
			want: picture{long: dir, long + "/" + long: dir, deep: b, "m" + long[1:]: a},
		},
		"odd names": {files: picture{"-x %41\n": a}, edits: picture{"-x %41\n": b, " ü\"": a}, want: picture{"-x %41\n": b, " ü\"": a}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, c.files, c.edits)
			before := r.workTree()
			wrote, failed := false, false
			_, err := r.failing(syscall.EIO, func(c fsCall) bool {
				fails := wrote && !failed && c.name == "sync"
				wrote, failed = wrote || c.writesTree(), failed || fails
				return fails
			})
			if got := r.workTree(); !fault.Is(err, fault.TransactionFailed) || !maps.Equal(got, before) {
				t.Fatalf("%v, and the tree is\n%swant\n%s", err, got, before)
			}
			r.approve()
			r.tx = ""
			_, err = r.apply(t.Context(), disk.OS{})
			r.Check(err)
			got := r.workTree().only(func(path string) bool { return !under(".neutron", path) })
			if !maps.EqualFunc(got, c.want, func(a, b node) bool { return a.data == b.data && a.mode.Type() == b.mode.Type() }) {
				t.Errorf("the tree is\n%swant\n%s", got, c.want)
			}
			for path, perm := range c.perms {
				if got[path].mode != perm {
					t.Errorf("%s has the mode %v, want %v", path, got[path].mode, perm)
				}
			}
		})
	}
}

func TestWriterLeavesHardLinksAlone(t *testing.T) {
	t.Parallel()
	r := newRig(t, picture{"edit": plainFile("old\n"), "mode": plainFile("old\n")}, picture{"edit": plainFile("newer\n"), "mode": {0o755, "old\n"}})
	for _, name := range []string{"edit", "mode"} {
		r.Check(os.Link(r.Path(name), r.Path(".git/other-"+name)))
	}
	_, err := r.apply(t.Context(), disk.OS{})
	r.Check(err)
	for _, name := range []string{"edit", "mode"} {
		if other := r.nodeAt(".git/other-" + name); other != plainFile("old\n") || r.nodeAt(name) == other {
			t.Errorf("%s is %v, and its other name %v", name, r.nodeAt(name), other)
		}
	}
}

func TestWriterWithGitDirectoryElsewhere(t *testing.T) {
	t.Parallel()
	files, edits := everyKind()
	r := newRig(t, files, edits)
	// Not TMPDIR, which may be in memory like the rig.
	elsewhere, err := os.MkdirTemp("/var/tmp", "neutron-test-")
	t.Cleanup(func() { os.RemoveAll(elsewhere) })
	if err != nil || (disk.OS{}).CanRename(elsewhere, r.Dir) {
		t.Skip("needs /dev/shm and /var/tmp on different file systems")
	}
	r.Check(os.CopyFS(elsewhere, os.DirFS(r.Path(".git"))))
	r.Check(os.RemoveAll(r.Path(".git")))
	r.Write(".git", "gitdir: "+elsewhere+"\n")
	r.store = r.Store()
	_, err = r.apply(t.Context(), disk.OS{})
	r.Check(err)
	got := r.workTree()
	for path, n := range got {
		if !n.mode.IsDir() && !under(".neutron", path) && n.data != edits[path].data || strings.Contains(path, "staging") {
			t.Errorf("%s is %v", path, n)
		}
	}
	if got["to-dir/added"].data != "added\n" {
		t.Errorf("the tree is\n%s", got)
	}
}

func TestWriterInReadOnlyDirectory(t *testing.T) {
	t.Parallel()
	if os.Getuid() == 0 {
		t.Skip("root can write to any directory")
	}
	r := newRig(t, picture{"a": plainFile("old\n"), "locked/b": plainFile("old\n")}, picture{"a": plainFile("newer\n"), "locked/b": plainFile("newer\n")})
	r.Check(os.Chmod(r.Path("locked"), 0o555))
	defer func() { r.Check(os.Chmod(r.Path("locked"), 0o755)) }()
	before := r.workTree()
	if _, err := r.apply(t.Context(), disk.OS{}); !fault.Is(err, fault.TransactionFailed) || !maps.Equal(r.workTree(), before) {
		t.Fatalf("%v, and the tree is\n%s", err, r.workTree())
	}
}

// failingMove is the real file system, on which one file cannot be put in place.
type failingMove struct {
	disk.OS
	path   string
	failed *atomic.Bool
}

func (f failingMove) Move(from, to disk.Place) error {
	if to.Path == f.path && !f.failed.Swap(true) {
		return syscall.EIO
	}
	return f.OS.Move(from, to)
}

// So many files are staged, placed and read back in parallel.
func TestWriterRollsBackManyFiles(t *testing.T) {
	t.Parallel()
	files, edits := picture{}, picture{}
	for i := range 250 {
		name := fmt.Sprintf("d%d/f%03d", i%7, i)
		if edits[name] = plainFile("new " + name); i%5 > 0 {
			files[name] = plainFile("old " + name)
		}
	}
	r := newRig(t, files, edits)
	before := r.workTree()
	result, err := r.apply(t.Context(), failingMove{path: "d3/f101", failed: new(atomic.Bool)})
	if result.Status != RolledBack || !maps.Equal(r.workTree(), before) {
		t.Fatalf("it ended as %s (%v) with\n%s", result.Status, err, r.workTree())
	}
	r.approve()
	r.tx = refs.NewTransactionID()
	_, err = r.apply(t.Context(), disk.OS{})
	r.Check(err)
	now := r.workTree()
	for name, want := range edits {
		if now[name].data != want.data {
			t.Fatalf("%s holds %q", name, now[name].data)
		}
	}
}
