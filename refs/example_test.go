package refs_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/neutron/neutron/refs"
)

// This reads each proposal of the current repository with its notes and its new content.
func ExampleSnapshot() {
	store, err := refs.Open(context.Background(), ".")
	if err != nil {
		log.Panic(err)
	}
	defer store.Close()
	snap, err := store.Snapshot()
	if err != nil {
		log.Panic(err)
	}
	for _, id := range snap.Proposals() {
		a, err := snap.Artifact(id)
		if err != nil {
			log.Panic(err)
		}
		notes, err := snap.Notes(a)
		if err != nil {
			log.Panic(err)
		}
		fmt.Println(a.Subject())
		for _, note := range notes {
			fmt.Println(note.Kind, "by", note.Author)
		}
		for _, change := range a.Changes {
			fmt.Printf("%s: ", change.Path)
			if err := store.CopyContent(os.Stdout, change.After); err != nil {
				log.Panic(err)
			}
		}
	}
}
