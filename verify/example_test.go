package verify_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

const examplePolicy = `
version = 1
project = "0123456789abcdef0123456789abcdef"

[principal."admin@example.com"]
role = "admin"
keys = ["ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIN5/XsHITnapMLR230TzEMWFJ0oXr0Nxoj/Jzzzpthj3"]

[verify]
paths = ["src/**"]
`

// A repository gets a policy and then two commits without receipts. Only the
// second touches a path that needs one.
func ExampleRange() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(dir)
	runGit(dir, "init")
	commitFile(dir, ".neutron/policy.toml", examplePolicy)
	commitFile(dir, "README.md", "Hello\n")
	commitFile(dir, "src/main.go", "package main\n")

	ctx := context.Background()
	store, err := refs.Open(ctx, dir)
	if err != nil {
		log.Panic(err)
	}
	defer store.Close()
	base, err := store.ResolveCommit("HEAD~2")
	if err != nil {
		log.Panic(err)
	}
	head, err := store.ResolveCommit("HEAD")
	if err != nil {
		log.Panic(err)
	}
	report, err := verify.Range(ctx, store, base, head)
	if report == nil {
		log.Panic(err)
	}
	for _, commit := range report.Commits {
		fmt.Printf("%s: %s\n", commit.Subject, commit.Verdict)
		for _, failure := range commit.Failures {
			fmt.Printf("  %s: %s\n", failure.Path, failure.Reason)
		}
	}
	fmt.Println(err)
	// Output:
	// Add README.md: ungoverned
	// Add src/main.go: unverified
	//   src/main.go: no receipt covers this change
	// 1 of 2 commits did not verify
}

func commitFile(dir, path, content string) {
	file := filepath.Join(dir, path)
	if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o777), os.WriteFile(file, []byte(content), 0o666)); err != nil {
		log.Panic(err)
	}
	runGit(dir, "add", path)
	runGit(dir, "-c", "user.name=Example", "-c", "user.email=admin@example.com", "commit", "--message", "Add "+path)
}

func runGit(dir string, args ...string) {
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	if err := cmd.Run(); err != nil {
		log.Panicf("git %q: %v", args, err)
	}
}
