// Package hooks puts neutron into git's hooks, beside whatever is there.
//
// A shell script gets a few marked lines after its first, so that it keeps its
// name and place, which hook managers depend on. Any other hook is renamed, and
// a script in its place runs both.
package hooks

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/internal/sys/disk"
	"github.com/neutron/neutron/internal/sys/proc"
)

// Name is the name of a git hook.
type Name string

// The hooks that neutron installs.
const (
	PreCommit  Name = "pre-commit"
	PrePush    Name = "pre-push"
	PreReceive Name = "pre-receive"
)

// All lists them.
var All = []Name{PreCommit, PrePush, PreReceive}

const (
	begin     = "# >>> neutron: 'neutron hooks uninstall' removes these lines\n"
	end       = "# <<< neutron\n"
	shebang   = "#!/bin/sh\n"
	moved     = ".before-neutron"
	runsMoved = `if [ -x "$0` + moved + `" ]; then exec "$0` + moved + `" "$@"; fi` + "\n"
)

var shellScript = regexp.MustCompile(`\A#! ?\S*/(env +)?(ba|da|k|z)?sh( [^\r\n]*)?\n`)

// block returns the lines that run neutron. A hook that reads standard input
// gets it back afterwards.
func block(name Name, program string) string {
	text := begin + "neutron_program=" + safetext.ShellWord(filepath.ToSlash(program)) + "\n" +
		`[ -x "$neutron_program" ] || neutron_program=neutron` + "\n"
	if name == PreCommit {
		return text + `"$neutron_program" hooks pre-commit || exit` + "\n" + end
	}
	return text + fmt.Sprintf(`neutron_input=$(cat)
printf '%%s\n' "$neutron_input" | "$neutron_program" hooks %s -- "$@" || exit
[ -z "$neutron_input" ] || exec <<NEUTRON_INPUT
$neutron_input
NEUTRON_INPUT
`, name) + end
}

// IgnoresProtection reports whether a pre-commit hook has the lines that the first release
// installed, which check every branch.
func IgnoresProtection(text string) bool {
	return strings.Contains(text, `"$neutron_program" verify --staged`)
}

// withoutBlock returns a hook's text as it was before Install.
func withoutBlock(text string) (rest string, found bool) {
	before, after, found := strings.Cut(text, begin)
	if _, after, closed := strings.Cut(after, end); found && closed {
		return before + after, true
	}
	return text, false
}

// Install makes a hook in dir run program. It is safe to repeat.
func Install(dir string, name Name, program string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return fault.New(fault.OperationFailed, "cannot use the hooks directory: %w", err).Next("check core.hooksPath")
	}
	path := filepath.Join(dir, string(name))
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return replace(path, shebang+block(name, program), 0o755)
	} else if err != nil {
		return err
	}
	data, _ := os.ReadFile(path)
	text, ours := withoutBlock(string(data))
	_, inactive := exec.LookPath(path)
	if first := shellScript.FindString(text); first != "" && info.Mode().IsRegular() && (inactive == nil || ours) {
		return replace(path, first+block(name, program)+text[len(first):], info.Mode().Perm()|0o100)
	}
	if err := (disk.OS{}).Move(disk.Place{Base: dir, Path: string(name)}, disk.Place{Base: dir, Path: string(name) + moved}); err != nil {
		return fault.New(fault.OperationFailed, "cannot keep the existing %s hook: %w", name, err).Next("merge or remove %q", path+moved)
	}
	return replace(path, shebang+block(name, program)+runsMoved, 0o755)
}

// readHook returns a hook's text as it was before Install, and whether neutron is in it.
func readHook(path string) (text string, perm fs.FileMode, found bool, err error) {
	info, err := os.Lstat(path)
	if disk.IsAbsent(err) || err == nil && !info.Mode().IsRegular() {
		return "", 0, false, nil
	} else if err != nil {
		return "", 0, false, err
	}
	data, err := os.ReadFile(path)
	text, found = withoutBlock(string(data))
	return text, info.Mode().Perm(), found, err
}

// Installed reports whether Uninstall would find neutron in a hook.
func Installed(dir string, name Name) (bool, error) {
	_, _, found, err := readHook(filepath.Join(dir, string(name)))
	return found, err
}

// Uninstall puts a hook back as it was, and reports whether neutron was in it.
func Uninstall(dir string, name Name) (bool, error) {
	path := filepath.Join(dir, string(name))
	text, perm, found, err := readHook(path)
	switch {
	case err != nil || !found:
		return false, err
	case text == shebang:
		return true, os.Remove(path)
	case text == shebang+runsMoved:
		if err := os.Rename(path+moved, path); !errors.Is(err, fs.ErrNotExist) {
			return true, err
		}
		return true, os.Remove(path)
	}
	return true, replace(path, text, perm)
}

// replace writes a hook atomically, so that it is never incomplete or not executable.
func replace(path, text string, perm fs.FileMode) error {
	temp := path + ".neutron-new"
	defer os.Remove(temp)
	if err := errors.Join(os.WriteFile(temp, []byte(text), perm), os.Chmod(temp, perm)); err != nil {
		return err
	}
	return os.Rename(temp, path)
}

// RunPostApply runs the post-apply hook, if there is one, with the paths on its
// standard input, each ended by a NUL.
func RunPostApply(ctx context.Context, repo *git.Repo, args []string, paths []artifact.Path, output io.Writer) error {
	dir := filepath.Join(repo.CommonDir, "hooks")
	if repo.Config["core.hookspath"] != "" {
		var err error
		if dir, err = repo.HooksDir(ctx); err != nil {
			return err
		}
	}
	hook, err := exec.LookPath(filepath.Join(dir, "post-apply"))
	if err != nil {
		return nil // like git, pass over a hook that is missing or not executable
	}
	var input bytes.Buffer
	for _, path := range paths {
		input.WriteString(string(path) + "\x00")
	}
	cmd := proc.Command(ctx, hook, args...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = repo.Root, repo.Env(), &input, output, output
	return cmd.Run()
}
