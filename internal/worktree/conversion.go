package worktree

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/neutron/neutron/artifact"
)

var conversionKeys = []string{"core.autocrlf", "core.eol", "core.symlinks", "core.filemode", "attr.tree"}

// Conversion is a digest of the settings and attributes by which git turns blobs
// into files here. dirty holds the files that differ from HEAD.
func (t *Tree) Conversion(dirty Entries) artifact.Digest {
	var rules []byte
	config := t.repo.Config
	for _, key := range slices.Sorted(maps.Keys(config)) {
		if slices.Contains(conversionKeys, key) || strings.HasPrefix(key, "filter.") {
			rules = fmt.Appendf(rules, "%q %q\n", key, config[key])
		}
	}
	configHome := cmp.Or(t.repo.Getenv("XDG_CONFIG_HOME"), filepath.Join(t.repo.Home(), ".config"))
	global := t.repo.ExpandHome(cmp.Or(config["core.attributesfile"], filepath.Join(configHome, "git", "attributes")))
	for _, file := range []string{global, filepath.Join(t.repo.CommonDir, "info", "attributes")} {
		content, _ := os.ReadFile(file) // git, too, goes on without it
		rules = fmt.Appendf(rules, "%q\n", content)
	}
	for i := range t.index {
		if entry := &t.index[i]; isAttributes(entry.Path) {
			rules = fmt.Appendf(rules, "indexed %q %s\n", entry.Path, entry.ID)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(dirty)) {
		if isAttributes(path) {
			rules = fmt.Appendf(rules, "dirty %q %s\n", path, dirty[path].ID)
		}
	}
	return artifact.Sum(rules)
}

func isAttributes(path artifact.Path) bool {
	_, name := path.Split()
	return name == AttributesName
}
