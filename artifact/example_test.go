package artifact_test

import (
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/neutron/neutron/artifact"
)

// The id follows from the manifest's bytes, so it changes with anything in them.
func ExampleManifest() {
	content := []byte("hello\n")
	m := &artifact.Manifest{
		Project:  "0123456789abcdef0123456789abcdef",
		Checkout: artifact.CheckoutID(strings.Repeat("c", 64)),
		Proposer: "bot@example.com",
		Time:     time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC),
		Bind:     artifact.BindPaths,
		State:    artifact.Sum(nil), // none of its paths exists yet
		Message:  "Add a greeting",
		Changes: artifact.Changes{{Path: "hello.txt", After: artifact.Content{
			Mode: artifact.Regular, Size: int64(len(content)), Digest: artifact.Sum(content),
			Object: "ce013625030ba8dba906f756967f9e9ca394464a",
		}}},
	}
	read, err := artifact.Decode(m.Encode())
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(read.Subject(), read.Paths(), read.ID() == m.ID())
	read.Changes[0].After.Mode = artifact.Executable
	fmt.Println(read.ID() == m.ID())
	// Output:
	// Add a greeting [hello.txt] true
	// false
}

func ExampleParsePath() {
	for _, name := range []string{"src/main.go", "../secret", ".GIT/config"} {
		_, err := artifact.ParsePath(name)
		fmt.Println(name, err == nil)
	}
	// Output:
	// src/main.go true
	// ../secret false
	// .GIT/config false
}
