package warn

import (
	"path"
	"slices"
	"strings"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/verify"
)

// watched lists, in lower case, the files and directories that decide what
// runs or what gets reviewed. A name counts at any depth.
var watched = []struct {
	kind  Kind
	what  string
	names []string
}{
	{CI, "CI configuration", []string{
		".github/workflows", ".github/actions", ".gitlab-ci.yml", ".gitlab/ci", ".circleci", ".buildkite", ".ci", ".travis.yml",
		".drone.yml", ".woodpecker", ".woodpecker.yml", ".woodpecker.yaml", ".gitea/workflows", ".forgejo/workflows", ".cirrus.yml",
		"jenkinsfile", "azure-pipelines.yml", "bitbucket-pipelines.yml", "appveyor.yml", ".appveyor.yml", "cloudbuild.yaml",
	}},
	{CI, "hooks that run on commit", []string{".pre-commit-config.yaml", ".husky", ".githooks", "lefthook.yml"}},
	{GitSettings, "how git converts, filters and compares files", []string{".gitattributes", ".lfsconfig"}},
	{GitSettings, "which files git ignores", []string{".gitignore"}},
	{GitSettings, "where submodules come from", []string{".gitmodules"}},
	{AgentSettings, "an agent's settings", []string{
		".claude", ".codex", ".cursor", ".gemini", ".pi", ".agents", ".opencode", ".windsurf", ".continue", ".roo",
		".mcp.json", ".vscode/mcp.json", "opencode.json", "opencode.jsonc", ".aider.conf.yml", ".github/hooks",
	}},
	{AgentSettings, "an agent's instructions", []string{
		"agents.md", "agents.override.md", "claude.md", "claude.local.md", "gemini.md", ".cursorrules", ".windsurfrules", ".clinerules",
		".github/copilot-instructions.md", ".github/instructions",
	}},
}

func ofPath(change artifact.Change) []Warning {
	var warnings []Warning
	add := func(kind Kind, message string) {
		if !slices.ContainsFunc(warnings, func(w Warning) bool { return w.Kind == kind }) {
			warnings = append(warnings, Warning{Kind: kind, Path: change.Path, Message: message})
		}
	}
	if !change.Before.Exists() {
		for _, f := range unseenIn("/" + string(change.Path)) { // a name has no byte order mark
			add(f.kind, "its name has "+f.what)
		}
	}
	folded := change.Path.Folded()
	if folded == string(verify.PolicyPath) || folded == path.Dir(string(verify.PolicyPath)) {
		add(Policy, "changes the policy, which says who may approve")
	}
	folded = "/" + folded + "/"
	for _, group := range watched {
		if slices.ContainsFunc(group.names, func(name string) bool { return strings.Contains(folded, "/"+name+"/") }) {
			add(group.kind, "changes "+group.what)
		}
	}
	return warnings
}

// whereItLeads ends the sentence about a symlink, if there is more to say.
func whereItLeads(link artifact.Path, target string) string {
	target = strings.ReplaceAll(target, `\`, "/")
	dir, _ := link.Split()
	end := path.Join(string(dir), target)
	switch {
	case path.IsAbs(target), len(target) > 1 && target[1] == ':', end == "..", strings.HasPrefix(end, "../"):
		return ", outside the repository"
	case strings.Contains("/"+artifact.Path(end).Folded()+"/", "/.git/"):
		return ", in Git's own directory"
	}
	// "a/.." is not "." when a is itself a symlink.
	descended := false
	for name := range strings.SplitSeq(target, "/") {
		if name == ".." && descended {
			return ", which another symlink could lead outside the repository"
		}
		descended = descended || name != ".." && name != "." && name != ""
	}
	return ""
}
