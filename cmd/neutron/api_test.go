package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// ownOnly matches refs.Keeper, which only an internal type can make, and what only it uses.
var ownOnly = regexp.MustCompile(`^refs: (Keeper|Ledger|Judge|GCOptions|GCReport|SyncOptions|SyncReport|DeadTransaction|Taken|RawFile)\b`)

// TestPublicAPI keeps the Go API from growing or breaking by accident. A line
// may be added to the list, with -update, but never changed or removed.
func TestPublicAPI(t *testing.T) {
	var lines []string
	for _, pkg := range []string{"artifact", "refs", "verify", "apply"} {
		names, _ := filepath.Glob(filepath.Join("..", "..", pkg, "*.go"))
		for _, name := range slices.DeleteFunc(names, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
			file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
			if err != nil {
				t.Fatal(err)
			}
			for _, line := range exportsOf(file) {
				if !ownOnly.MatchString(pkg + ": " + line) {
					lines = append(lines, pkg+": "+line)
				}
			}
		}
	}
	promised := strings.Split(strings.TrimSpace(readProjectFile(t, "testdata/api.txt")), "\n")
	for _, line := range promised {
		if !slices.Contains(lines, line) && line != "" {
			t.Fatalf("programs rely on this, and it is gone or changed:\n%s", line)
		}
	}
	if slices.Sort(lines); *update {
		if err := os.WriteFile("../../testdata/api.txt", []byte(strings.Join(lines, "\n")+"\n"), 0o666); err != nil {
			t.Fatal(err)
		}
	} else if added := slices.DeleteFunc(lines, func(line string) bool { return slices.Contains(promised, line) }); len(added) > 0 {
		t.Fatalf("unexport these, or promise them for good with -update:\n%s", strings.Join(added, "\n"))
	}
}

// exportsOf leaves out whatever has a type from internal/ in its signature.
func exportsOf(file *ast.File) (lines []string) {
	add := func(format string, args ...any) {
		line := fmt.Sprintf(format, args...)
		if !slices.ContainsFunc(file.Imports, func(spec *ast.ImportSpec) bool {
			return strings.Contains(spec.Path.Value, "/internal/") && strings.Contains(line, path.Base(strings.Trim(spec.Path.Value, `"`))+".")
		}) {
			lines = append(lines, line)
		}
	}
	members := func(owner string, list *ast.FieldList) {
		for _, field := range list.List {
			if kind := signatureOf(field.Type); len(field.Names) == 0 {
				add("%s embeds %s", owner, kind)
			}
			for _, name := range slices.DeleteFunc(field.Names, func(name *ast.Ident) bool { return !name.IsExported() }) {
				add("%s.%s %s", owner, name, signatureOf(field.Type))
			}
		}
	}
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.FuncDecl:
			owner := ""
			if node.Recv != nil {
				owner = strings.TrimPrefix(types.ExprString(node.Recv.List[0].Type), "*") + "."
			}
			if node.Name.IsExported() && (owner == "" || token.IsExported(owner)) {
				add("%s%s %s", owner, node.Name, signatureOf(node.Type))
			}
		case *ast.ValueSpec:
			for _, name := range slices.DeleteFunc(node.Names, func(name *ast.Ident) bool { return !name.IsExported() }) {
				add("%s", name)
			}
		case *ast.TypeSpec:
			if !node.Name.IsExported() {
				break
			}
			switch kind := node.Type.(type) {
			case *ast.StructType:
				add("%s struct", node.Name)
				members(node.Name.Name, kind.Fields)
			case *ast.InterfaceType:
				add("%s interface with %d members", node.Name, len(kind.Methods.List))
				members(node.Name.Name, kind.Methods)
			default:
				add("%s %s", node.Name, signatureOf(kind))
			}
		default:
			return true
		}
		return false
	})
	return lines
}

// signatureOf leaves out the names of parameters, which are free to change.
func signatureOf(kind ast.Expr) string {
	ast.Inspect(kind, func(node ast.Node) bool {
		if list, ok := node.(*ast.FieldList); ok && list != nil {
			var bare []*ast.Field
			for _, field := range list.List {
				bare = append(bare, slices.Repeat([]*ast.Field{{Type: field.Type}}, max(len(field.Names), 1))...)
			}
			list.List = bare
		}
		return true
	})
	return types.ExprString(kind)
}
