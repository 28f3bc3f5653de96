package intake

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/safetext"
)

// root is the scope of the whole working tree.
const root artifact.Path = ""

// Within reports whether path is at or below one of the scopes.
func Within(path artifact.Path, scopes ...artifact.Path) bool {
	return slices.ContainsFunc(scopes, func(scope artifact.Path) bool { return scope == root || scope == path || scope.Holds(path) })
}

func onlyWithin(scopes, paths []artifact.Path) []artifact.Path {
	return slices.DeleteFunc(paths, func(path artifact.Path) bool { return !Within(path, scopes...) })
}

// FromRoot returns a typed name as seen from the root. That is where every path
// starts, unless it starts with "./", as in git's REV:./PATH.
func FromRoot(repo *git.Repo, typed string) (name string, local bool) {
	if name, local = strings.CutPrefix(filepath.ToSlash(typed), "./"); local {
		name = repo.Here() + name
	}
	return name, local
}

// typedPath reads a path from the command line.
func (r *Reader) typedPath(typed string) (artifact.Path, error) {
	typed, local := FromRoot(r.Repo, typed)
	path, err := artifact.ParsePath(typed)
	if err != nil {
		return "", err
	}
	path = r.Tree.SpellAsOnDisk(path)
	if nearby := artifact.Path(r.Repo.Here()) + path; !local && !r.Tree.Knows(path) && r.Tree.Knows(nearby) {
		return "", fault.New(fault.InvalidInput, "paths start at the root, where there is no %s", path).
			Next("for the one in this directory, write %s", safetext.ShellWord("./"+typed))
	}
	return path, nil
}

// scopes reads the typed files and directories.
func (r *Reader) scopes(typed []string) ([]artifact.Path, error) {
	if len(typed) == 0 {
		return []artifact.Path{root}, nil
	}
	scopes := make([]artifact.Path, len(typed))
	for i, name := range typed {
		if name = strings.TrimSuffix(name, "/"); name == "." {
			scopes[i] = artifact.Path(strings.TrimSuffix(r.Repo.Here(), "/"))
			continue
		}
		var err error
		if scopes[i], err = r.typedPath(name); err != nil {
			return nil, err
		}
		if err := r.Tree.CheckNotInSubmodule(scopes[i]); err != nil {
			return nil, err
		}
	}
	return scopes, nil
}

// Select returns the declared paths at or below the typed files and directories.
// It needs no working tree, and refuses a name that matches none.
func Select(repo *git.Repo, declared []artifact.Path, typed []string) ([]artifact.Path, error) {
	named := map[artifact.Path]bool{} // whether anything has matched
	scopes := make([]artifact.Path, len(typed))
	for i, name := range typed {
		if name == "." {
			name = "./"
		}
		name, local := FromRoot(repo, name)
		if !local && (name == "" || name == "/") {
			return nil, fault.New(fault.InvalidInput, "%q is not a path in the project", name).Next("name a file or directory from the root")
		}
		scopes[i] = artifact.Path(artifact.Path(strings.TrimSuffix(name, "/")).Normalized())
		named[scopes[i]] = false
	}
	var selected []artifact.Path
	for _, path := range declared {
		normal, matches := artifact.Path(path.Normalized()), false
		for _, scope := range append(slices.Collect(normal.Parents()), normal, root) {
			if _, isNamed := named[scope]; isNamed {
				named[scope], matches = true, true
			}
		}
		if matches {
			selected = append(selected, path)
		}
	}
	for _, scope := range scopes {
		if !named[scope] {
			return nil, fault.New(fault.NotFound, "the proposal changes nothing at %s", scope).
				Next("it changes %s; names start at the root, unless they start with ./", safetext.List(declared))
		}
	}
	return selected, nil
}

// spelling maps the paths that a source names to their spelling on disk. A
// source that names both spellings means two files.
func (r *Reader) spelling(paths []artifact.Path) map[artifact.Path]artifact.Path {
	spelled := make(map[artifact.Path]artifact.Path, len(paths))
	for _, path := range paths {
		spelled[path] = path
	}
	for _, path := range paths {
		if onDisk := r.Tree.SpellAsOnDisk(path); spelled[onDisk] == "" {
			spelled[path] = onDisk
		}
	}
	return spelled
}
