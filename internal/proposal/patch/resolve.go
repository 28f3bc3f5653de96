package patch

import (
	"cmp"

	"github.com/neutron/neutron/artifact"
)

// resolve picks a path for each change of one diff. The files that exist show
// which prefixes the patch uses, and those then hold for its other files too.
func (t *tree) resolve(diff []*change) ([]artifact.Path, error) {
	found := make([]*reading, len(diff))
	for i, c := range diff {
		if c.action == create || c.source != "" || c.envelope {
			continue
		}
		r, err := t.firstExisting(c)
		if err != nil {
			return nil, err
		}
		if found[i] = r; r != nil && r.kind != rival {
			t.oldPrefixes[r.oldPrefix], t.newPrefixes[r.newPrefix] = true, true
		}
	}
	paths := make([]artifact.Path, len(diff))
	for i, c := range diff {
		r := cmp.Or(t.byKnownPrefix(c), found[i])
		if r == nil {
			r = &c.readings[likeliest(c.readings)]
			if r.kind == possible {
				longest := c.readings[0]
				return nil, invalid("cannot tell the prefix from the path in %s", artifact.Path(longest.newPrefix)+longest.path).
					Next("make the patch again with --src-prefix=a/ --dst-prefix=b/")
			}
		}
		if r.kind == rival || r.kind == repaired && r == found[i] {
			t.repairs.add("took the header that names %s to mean %s", otherName(c, r), r.path)
		}
		paths[i] = r.path
	}
	return paths, nil
}

func (t *tree) firstExisting(c *change) (*reading, error) {
	var first *reading
	for i := range c.readings {
		r := &c.readings[i]
		file, err := t.get(r.path)
		switch {
		case err != nil:
			return nil, err
		case !file.exists():
		case first != nil:
			return nil, invalid("one header names both %s and %s, and both exist", r.path, first.path).
				Next("name the file to change on both the `---` and the `+++` line")
		case r.kind != rival:
			return r, nil
		default:
			first = r
		}
	}
	return first, nil
}

func (t *tree) byKnownPrefix(c *change) *reading {
	for i, r := range c.readings {
		if r.kind != rival && (c.action == create || t.oldPrefixes[r.oldPrefix]) && (c.action == remove || t.newPrefixes[r.newPrefix]) {
			return &c.readings[i]
		}
	}
	return nil
}

// otherName returns a name in c's header that is not the chosen path.
func otherName(c *change, chosen *reading) artifact.Path {
	for _, r := range c.readings {
		if chosen.kind == rival && r.kind == rival && r.path != chosen.path {
			return r.path
		}
	}
	return artifact.Path(chosen.newPrefix) + chosen.path
}
