package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gofrs/flock"

	"github.com/neutron/neutron/internal/dev/testrepo"
)

var (
	// A command line is in quotes, or follows a colon or an indent. Other mentions are prose.
	commandLineInText = regexp.MustCompile("(?:['`]|(?:with|:) |\n +|^)neutron ([a-z][^'`\n|;,]*)")
	flagInText        = regexp.MustCompile(`(?:^|[ (\[])(--[a-z][a-z-]*|-[a-zA-Z]+)\b`)
	quotedInText      = regexp.MustCompile("(^|\\W)'[^']*'|`[^`]*`|git [^\n]*")
)

// flagsOfOtherPrograms are those that a hint names without their command.
var flagsOfOtherPrograms = []string{"--bare", "--color", "--src-prefix", "--dst-prefix", "-B"}

// TestHintsNameRealCommandsAndFlags reads every string in the product's source.
func TestHintsNameRealCommandsAndFlags(t *testing.T) {
	t.Parallel()
	lines := 0
	eachSourceString(t, func(where token.Position, text string, isHint bool) {
		for _, match := range commandLineInText.FindAllStringSubmatch(text, -1) {
			lines++
			isQuoted := strings.ContainsAny(match[0][:1], "'`")
			if problem := checkCommandLine(match[1], isQuoted, isHint); problem != "" {
				t.Errorf("%s: in %q, %s", where, "neutron "+match[1], problem)
			}
		}
		for _, match := range flagInText.FindAllStringSubmatch(quotedInText.ReplaceAllString(text, ""), -1) {
			if isHint && !slices.Contains(flagsOfOtherPrograms, match[1]) && !anyTakes(commands(), match[1]) {
				t.Errorf("%s: no command has %s", where, match[1])
			}
		}
	})
	if lines < 200 {
		t.Errorf("only %d command lines were found, so the search is broken", lines)
	}
}

func TestCheckCommandLine(t *testing.T) {
	t.Parallel()
	for line, valid := range map[string]bool{
		"apply ID --wait 30s": true, "commit -am TEXT": true, "run --from %s -- CMD --any": true, "draft drop --spares": true,
		"undo ID --wait 30s": false, "comit": false, "draft dorp": false, "draft list --spares": false, "propose --take": false,
	} {
		if problem := checkCommandLine(line, true, true); (problem == "") != valid {
			t.Errorf("%s: got the problem %q", line, problem)
		}
	}
}

// checkCommandLine returns what is wrong with the words after "neutron", or "".
func checkCommandLine(line string, isQuoted, isHint bool) string {
	line, _, _ = strings.Cut(line, " -- ")
	cmd := command{subcommands: commands()}
	for _, word := range strings.Fields(line) {
		at := slices.IndexFunc(cmd.subcommands, func(c command) bool { return c.name == word })
		if at >= 0 {
			cmd = cmd.subcommands[at]
			continue
		}
		if cmd.run != nil || strings.HasPrefix(word, "%") {
			break
		} else if !isQuoted {
			return "" // a sentence about neutron
		}
		return "there is no command " + word
	}
	for _, match := range flagInText.FindAllStringSubmatch(line, -1) {
		if !takes(cmd, match[1]) {
			return "there is no flag " + match[1]
		}
	}
	if isHint && cmd.name == "propose" && strings.Contains(line, "--take") && !strings.Contains(line, " -m ") {
		return "--take is refused without -m"
	}
	return ""
}

func takes(cmd command, arg string) bool {
	flag, _, _ := findFlag(slices.Concat(globalFlags, cmd.flags), arg)
	return flag != nil || arg == "--help"
}

func anyTakes(table []command, arg string) bool {
	return slices.ContainsFunc(table, func(cmd command) bool { return takes(cmd, arg) || anyTakes(cmd.subcommands, arg) })
}

// eachSourceString visits each string outside the tests, with the parts of a sum joined.
func eachSourceString(t *testing.T, visit func(where token.Position, text string, isHint bool)) {
	t.Helper()
	files := token.NewFileSet()
	var inspect func(root ast.Node, isHint bool)
	inspect = func(root ast.Node, isHint bool) {
		ast.Inspect(root, func(node ast.Node) bool {
			if call, ok := node.(*ast.CallExpr); ok {
				if method, ok := call.Fun.(*ast.SelectorExpr); ok && slices.Contains([]string{"Next", "OrIfFlag", "hint"}, method.Sel.Name) {
					inspect(method.X, false)
					for _, arg := range call.Args {
						inspect(arg, true)
					}
					return false
				}
			}
			text, isString := stringOf(node)
			if isString {
				visit(files.Position(node.Pos()), text, isHint)
			}
			return !isString
		})
	}
	for _, dir := range []string{"apply", "artifact", "cmd", "internal", "refs", "verify"} {
		err := filepath.WalkDir(filepath.Join("..", "..", dir), func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
			if err == nil {
				inspect(file, false)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

// stringOf returns the text of a literal or a sum, with "%s" for each part that is computed.
func stringOf(node ast.Node) (text string, isString bool) {
	switch node := node.(type) {
	case *ast.BasicLit:
		text, err := strconv.Unquote(node.Value)
		return text, err == nil && node.Kind == token.STRING
	case *ast.BinaryExpr:
		left, leftIs := stringOf(node.X)
		right, rightIs := stringOf(node.Y)
		return left + right, node.Op == token.ADD && (leftIs || rightIs)
	}
	return "%s", false
}

func TestWaitIsSuggestedOnlyWhereItExists(t *testing.T) {
	t.Parallel()
	r := testrepo.New(t)
	r.Write(".neutron/policy.toml", testrepo.Policy(""))
	r.Write("a.txt", "old\n")
	r.Commit("Start")
	id := r.Run("neutron", "propose", "-m", "Delete", "--delete", "a.txt")
	r.Run("neutron", "approve", id, "--yes")
	r.Write("b.txt", "mine\n")
	lock := flock.New(r.Path(".git/neutron/lock"))
	r.Check(lock.Lock())
	defer func() { _ = lock.Close() }()
	for line, hasWait := range map[string]bool{"apply " + id: true, "land --yes " + id: true, "recover": true, "propose --take -m Mine": false} {
		out, err := r.Command("neutron", strings.Fields(line)...).CombinedOutput()
		if err == nil || !strings.Contains(string(out), "holds this checkout's lock") || strings.Contains(string(out), "--wait") != hasWait {
			t.Errorf("%s: %v\n%s", line, err, out)
		}
	}
}
