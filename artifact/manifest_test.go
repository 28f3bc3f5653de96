package artifact

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/neutron/neutron/internal/fault"
)

func sized(mode Mode, size int64) Content { return Content{mode, size, Sum(nil), "e69de29b"} }

func add(path Path) Change    { return Change{Path: path, After: sized(Regular, 1)} }
func remove(path Path) Change { return Change{Path: path, Before: sized(Regular, 1)} }
func link(path Path, size int64) Change {
	return Change{Path: path, After: sized(Symlink, size)}
}

func files(count int, size int64) []Change {
	changes, content := make([]Change, count), sized(Regular, size)
	for i := range changes {
		changes[i] = Change{Path: Path(fmt.Sprintf("%06d", i)), After: content}
	}
	return changes
}

func TestValidate(t *testing.T) {
	for code, cases := range map[fault.Code]map[string][]Change{
		"": {
			"case-only rename":       {remove("Dir/a"), add("dir/a")},
			"file becomes directory": {remove("a"), add("a/b")},
			"directory becomes link": {link("a", 1), remove("a/b")},
			"colliding deletions":    {remove("A"), remove("a")},
			"plain .gitmodules":      {add(".gitmodules")},
			"longest target":         {link("a", 4095)},
			"most paths":             files(MaxChanges, 1),
			"most bytes":             files(4, MaxFileBytes),
		},
		fault.InvalidInput: {"no change": nil},
		fault.ContainmentFailed: {
			"bad path":           {add("../a")},
			"twice":              {remove("a"), add("a")},
			"out of order":       {add("b"), add("a")},
			"nothing to nothing": {{Path: "a"}},
			"same to same":       {{"a", sized(Regular, 1), sized(Regular, 1)}},
			"case":               {add("A"), add("a")},
			"case of directory":  {add("D/a"), add("d/a")},
			"full case folding":  {add("strasse"), add("straße")},
			"Kelvin sign":        {add("k"), add("\u212a")},
			"NFD and NFC":        {add("e\u0301"), add("é")},
			"below a file":       {add("a"), add("a.b"), add("a/b")},
			"below a link":       {add("A/b"), link("a", 1)},
			"empty target":       {link("a", 0)},
			"overlong target":    {link("a", 4096)},
			".gitmodules link":   {link("sub/.GitModules ", 1)},
			"its short name":     {link("GITMOD~1", 1)},
			"submodule":          {{Path: "a", After: sized(Submodule, 0)}},
			"former submodule":   {{Path: "a", Before: sized(Submodule, 0)}},
		},
		fault.LimitExceeded: {
			"too many paths": files(MaxChanges+1, 1),
			"too many bytes": append(files(4, MaxFileBytes), add("a")),
			"large file":     files(1, MaxFileBytes+1),
			"large before":   {{Path: "a", Before: sized(Regular, MaxFileBytes+1)}},
			"sum overflows":  files(4, 1<<62),
		},
	} {
		for name, changes := range cases {
			if err := (&Manifest{Bind: BindTree, Changes: changes}).Validate(); codeOf(err) != code {
				t.Errorf("%s: got %v, want the code %q", name, err, code)
			}
		}
	}
	bump := &Manifest{Bind: BindCommits, Changes: []Change{{Path: "a", After: sized(Submodule, 0)}}}
	if err := bump.Validate(); err != nil {
		t.Errorf("existing commits may move a submodule: %v", err)
	}
}

// A field that Encode forgot could be changed under a signature.
func TestEveryFieldSurvivesAndCounts(t *testing.T) {
	digest := Sum(nil)
	tree := Manifest{
		Project: ProjectID(strings.Repeat("0", 32)), Checkout: CheckoutID(digest), Proposer: "p", Time: time.Unix(1e9, 0).UTC(),
		Run: "r", Task: "t", Predecessor: ID(digest), Supersedes: ID(digest), Undoes: ID(digest), Bind: BindTree, State: digest,
		Message: "one\nchange - - two", Changes: []Change{add(" a b\n\xff%"), remove("b")},
	}
	commits := tree
	commits.Bind, commits.State, commits.Base, commits.Head = BindCommits, "", "ab", "cd"
	for _, m := range []*Manifest{&tree, &commits} {
		if got, err := Decode(m.Encode()); err != nil || !reflect.DeepEqual(got, m) {
			t.Errorf("got %+v, %v; want %+v", got, err, m)
		}
	}
	for i := range reflect.TypeFor[Manifest]().NumField() {
		without := func(m Manifest) ID {
			reflect.ValueOf(&m).Elem().Field(i).SetZero()
			return m.ID()
		}
		if without(tree) == tree.ID() && without(commits) == commits.ID() {
			t.Errorf("%s is no part of the id", reflect.TypeFor[Manifest]().Field(i).Name)
		}
	}
}
