package main

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dev/testrepo"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

func TestSpine(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the scripts use sh, symlinks and file modes")
	}
	runScripts(t, "spine", scriptCommands{
		"forge-note": spineForgeNote, "forge-digest": spineForgeDigest, "find-notes": spineFindNotes, "tamper": spineTamper,
		"note-files": spineNoteFiles, "changed-files": spineChangedFiles, "recipe": spineRecipe,
	})
}

func spineStore(ts *testscript.TestScript) *refs.Store {
	var env []string
	for _, name := range []string{"HOME", "PATH", "GIT_CONFIG_NOSYSTEM"} {
		env = append(env, name+"="+ts.Getenv(name))
	}
	repo, err := git.OpenWithEnv(context.Background(), ts.MkAbs("."), env)
	ts.Check(err)
	ts.Defer(repo.Close)
	return refs.New(repo)
}

func spineArtifact(ts *testscript.TestScript) (*refs.Store, *refs.Artifact) {
	store := spineStore(ts)
	snap, err := store.Snapshot()
	ts.Check(err)
	a, err := snap.Artifact(artifact.ID(ts.Getenv("ID")))
	ts.Check(err)
	return store, a
}

// spineSigner also keeps a signature of the same text for another namespace.
type spineSigner struct {
	testrepo.Key
	namespace string
	signature []byte
}

func (s *spineSigner) Sign(ctx context.Context, namespace string, message []byte) (_ []byte, err error) {
	if s.signature, err = s.Key.Sign(ctx, s.namespace, message); err != nil {
		return nil, err
	}
	return s.Key.Sign(ctx, namespace, message)
}

// spineForgeNote files a note on $ID without going through the command line
// and its role gate. Unless a field is given, it is what approve would write.
func spineForgeNote(ts *testscript.TestScript, neg bool, args []string) {
	needArgs(ts, neg, len(args) >= 2, "forge-note KIND KEY [artifact=ID] [project=ID] [age=D] [ttl=D] [namespace=NAME]")
	store, a := spineArtifact(ts)
	head, err := store.Git().Head()
	ts.Check(err)
	policy, err := verify.PolicyAt(store, head.ID)
	ts.Check(err)

	fields := map[string]string{"artifact": string(a.ID), "project": string(a.Project), "age": "0s", "ttl": "1h", "namespace": ""}
	for _, arg := range args[2:] {
		name, value, _ := strings.Cut(arg, "=")
		if _, known := fields[name]; !known {
			ts.Fatalf("unknown field %q", name)
		}
		fields[name] = value
	}
	age, err := time.ParseDuration(fields["age"])
	ts.Check(err)
	ttl, err := time.ParseDuration(fields["ttl"])
	ts.Check(err)
	key := testrepo.Key(args[1])
	signer := &spineSigner{Key: key, namespace: "neutron-" + args[0]}
	if fields["namespace"] != "" {
		signer.namespace = fields["namespace"]
	}
	when := time.Now().Add(-age)
	note, err := refs.Note{
		Kind: refs.Kind(args[0]), Artifact: artifact.ID(fields["artifact"]), Project: artifact.ProjectID(fields["project"]),
		Time: when, Expires: when.Add(ttl), Policy: policy.Digest, Checkout: a.Checkout, Author: "Test <" + key.Email() + ">",
	}.Sign(context.Background(), signer)
	ts.Check(err)
	ts.Check(refs.KeeperOf(store.Git()).AddNote(a, note))
	if fields["namespace"] != "" {
		spineEdit(ts, "refs/neutron/approvals", spineNotesPath(ts, string(a.ID)), func(data []byte) []byte {
			text, _, _ := bytes.Cut(data, []byte("-----BEGIN"))
			return append(text, spineWrap(signer.signature)...)
		})
	}
}

// spineForgeDigest sets $ID to a copy of that proposal whose first result has
// the digest of other bytes, as after a SHA-1 collision.
func spineForgeDigest(ts *testscript.TestScript, neg bool, args []string) {
	needArgs(ts, neg, len(args) == 0, "forge-digest")
	store, a := spineArtifact(ts)
	a.Changes[0].After.Digest = artifact.Sum([]byte("other bytes"))
	id, err := refs.KeeperOf(store.Git()).Propose(a.Manifest)
	ts.Check(err)
	ts.Setenv("ID", string(id))
}

// spineWrap lays a signature out as ssh-keygen does.
func spineWrap(armored []byte) string {
	lines := strings.Split(strings.TrimSpace(string(armored)), "\n")
	text := lines[0] + "\n"
	for row := range slices.Chunk([]byte(strings.Join(lines[1:len(lines)-1], "")), 70) {
		text += string(row) + "\n"
	}
	return text + lines[len(lines)-1] + "\n"
}

func spineNotesPath(ts *testscript.TestScript, id string) string {
	ref := mustExec(ts, "git", "for-each-ref", "--format=%(refname)", "refs/neutron/proposals/"+id, "refs/neutron/payloads/"+id)
	blob := mustExec(ts, "git", "rev-parse", ref+":manifest")
	return blob[:2] + "/" + blob[2:4] + "/" + blob[4:]
}

// spineFindNotes sets $NOTES to the path of an artifact's notes in their ref.
func spineFindNotes(ts *testscript.TestScript, neg bool, args []string) {
	needArgs(ts, neg, len(args) == 1, "find-notes ID")
	ts.Setenv("NOTES", spineNotesPath(ts, args[0]))
}

// spineTamper changes one file in a ref's tree behind neutron's back.
func spineTamper(ts *testscript.TestScript, neg bool, args []string) {
	needArgs(ts, neg, len(args) >= 3, "tamper REF PATH (remove | put FILE | replace OLD NEW)")
	spineEdit(ts, args[0], args[1], func(data []byte) []byte {
		switch args[2] {
		case "put":
			return []byte(ts.ReadFile(args[3]))
		case "replace":
			if !bytes.Contains(data, []byte(args[3])) {
				ts.Fatalf("%s does not hold %q", args[1], args[3])
			}
			return bytes.Replace(data, []byte(args[3]), []byte(args[4]), 1)
		}
		return nil
	})
}

func spineEdit(ts *testscript.TestScript, ref, path string, edit func([]byte) []byte) {
	repo := spineStore(ts).Git()
	tip, err := repo.Resolve(ref)
	ts.Check(err)
	commit, err := repo.ReadCommit(tip)
	ts.Check(err)
	entry, err := repo.Lookup(commit.Tree, path)
	ts.Check(err)
	var data []byte
	if entry.Exists() {
		data, err = repo.ReadBlob(entry.ID, 1<<20)
		ts.Check(err)
	}
	batch := repo.NewBatch()
	if data, entry = edit(data), (git.Entry{}); data != nil {
		entry = batch.Blob(data)
	}
	tree, err := batch.EditTree(commit.Tree, map[string]git.Entry{path: entry})
	ts.Check(err)
	next, err := batch.Commit(tree, "tampered", time.Now(), tip)
	ts.Check(err)
	ts.Check(repo.StoreObjects(batch))
	ts.Check(repo.UpdateRefs(git.RefUpdate{Name: git.RefName(ref), Old: tip, New: next}))
}

// spineFiles has a line for each file below the current directory, with its
// time, so that writing the same bytes again shows too.
func spineFiles(ts *testscript.TestScript, withGit bool) []string {
	var lines []string
	root := ts.MkAbs(".")
	ts.Check(filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		name := filepath.ToSlash(path[len(root)+1:])
		// The lock is an empty file, which whoever comes first makes.
		if name == ".git/neutron/lock" || !withGit && strings.HasPrefix(name, ".git/") && name != ".git/index" {
			return nil
		}
		info, err := entry.Info()
		if err == nil {
			content, _ := os.ReadFile(path)
			if target, err := os.Readlink(path); err == nil {
				content = []byte(target)
			}
			lines = append(lines, fmt.Sprint(name, "\t", info.Mode(), info.ModTime().UnixNano(), artifact.Sum(content)))
		}
		return err
	}))
	return lines
}

// spineNoteFiles remembers the files below the current directory: the index,
// and with -git all of git's own.
func spineNoteFiles(ts *testscript.TestScript, neg bool, args []string) {
	needArgs(ts, neg, len(args) == 0 || args[0] == "-git", "note-files [-git]")
	ts.Setenv("NOTED_GIT", strings.Join(args, ""))
	ts.Setenv("NOTED", strings.Join(spineFiles(ts, len(args) > 0), "\n"))
}

// spineChangedFiles requires that exactly these have changed since note-files.
func spineChangedFiles(ts *testscript.TestScript, neg bool, args []string) {
	needArgs(ts, neg, true, "changed-files [PATH...]")
	count := map[string]int{}
	for _, line := range slices.Concat(strings.Split(ts.Getenv("NOTED"), "\n"), spineFiles(ts, ts.Getenv("NOTED_GIT") != "")) {
		count[line]++
	}
	changed := map[string]bool{}
	for line, n := range count {
		if name, _, _ := strings.Cut(line, "\t"); n == 1 && name != "" {
			changed[name] = true
		}
	}
	if got := slices.Sorted(maps.Keys(changed)); !slices.Equal(got, slices.Sorted(slices.Values(args))) {
		ts.Fatalf("changed %q, want %q", got, args)
	}
}

// spineRecipe runs the shell block that follows a heading of docs/formats.md.
func spineRecipe(ts *testscript.TestScript, neg bool, args []string) {
	page, err := os.ReadFile(filepath.Join("..", "..", "docs", "formats.md"))
	ts.Check(err)
	_, section, _ := strings.Cut(string(page), "# "+strings.Join(args, " ")+"\n")
	_, block, _ := strings.Cut(section, "```sh\n")
	block, _, found := strings.Cut(block, "```")
	if !found {
		ts.Fatalf("docs/formats.md has no recipe %q", args)
	}
	if err := ts.Exec("sh", "-euc", block); (err != nil) != neg {
		ts.Fatalf("recipe %q: error %v, want failure: %v", args, err, neg)
	}
}
