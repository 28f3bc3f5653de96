package git

import "context"

// Editor returns the shell command that git would edit with, or "" if it has
// none. chosen is false if that is only git's fallback.
func (r *Repo) Editor(ctx context.Context) (editor string, chosen bool) {
	out, err := r.run(ctx, command("var", "GIT_EDITOR"))
	if err != nil {
		return "", false
	}
	return line(out), r.Getenv("GIT_EDITOR")+r.Config["core.editor"]+r.Getenv("VISUAL")+r.Getenv("EDITOR") != ""
}
