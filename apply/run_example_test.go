package apply_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/neutron/neutron/internal/dev/testrepo/sample"
)

// The example needs a checkout with an approved proposal, so "go test" cannot run it by itself.
func TestExampleApply(t *testing.T) {
	for _, pair := range append(os.Environ(), "GIT_CEILING_DIRECTORIES=") { // so that the end of the test puts them back
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
	output, err := os.Create(filepath.Join(t.TempDir(), "output"))
	if err != nil {
		t.Fatal(err)
	}
	defer output.Close()
	project := sample.New()
	t.Cleanup(project.Remove)
	t.Chdir(project.Dir)
	defer func(stdout *os.File) { os.Stdout = stdout }(os.Stdout)
	os.Stdout = output

	ExampleApply()
	const want = "applied [limits.conf] as Admin <admin@example.com>\n"
	if got, err := os.ReadFile(output.Name()); string(got) != want {
		t.Errorf("got %q, %v", got, err)
	}
}
