package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/verify"
)

func readProjectFile(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("..", "..", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestDocsListEveryCodeWithItsStatus(t *testing.T) {
	page := readProjectFile(t, "docs/errors.md")
	codes := regexp.MustCompile(`Code = "([a-z-]+)"`).FindAllStringSubmatch(readProjectFile(t, "internal/fault/code.go"), -1)
	for _, code := range codes {
		if row := "| " + string(rune('0'+fault.Code(code[1]).ExitStatus())) + " | `" + code[1] + "` |"; !strings.Contains(page, row) {
			t.Errorf("docs/errors.md lacks the row %s", row)
		}
	}
	if rows := len(regexp.MustCompile(`(?m)^\| \d \|`).FindAllString(page, -1)); rows != len(codes) {
		t.Errorf("docs/errors.md has %d codes, and the program has %d", rows, len(codes))
	}
}

func TestDocsPolicyIsValid(t *testing.T) {
	_, sample, _ := strings.Cut(readProjectFile(t, "docs/policy.md"), "```toml\n")
	sample, _, _ = strings.Cut(sample, "```")
	if _, err := verify.ParsePolicy([]byte(sample)); err != nil {
		t.Fatal(err)
	}
}

func TestDocsLinksResolve(t *testing.T) {
	pages, err := filepath.Glob("../../docs/*.md")
	if err != nil || len(pages) == 0 {
		t.Fatalf("found no pages: %v", err)
	}
	for _, page := range append(pages, "../../README.md") {
		text := readProjectFile(t, strings.TrimPrefix(filepath.ToSlash(page), "../../"))
		for _, link := range regexp.MustCompile(`\]\(([^):#]+)[^):]*\)`).FindAllStringSubmatch(text, -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), link[1])); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
}
