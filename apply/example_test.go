package apply_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/neutron/neutron/apply"
	"github.com/neutron/neutron/refs"
)

// This applies each approved proposal of the current checkout, with the user's key.
func ExampleApply() {
	ctx := context.Background()
	store, err := refs.Open(ctx, ".")
	if err != nil {
		log.Panic(err)
	}
	defer store.Close()
	signer, author, err := apply.FindSigner(ctx, store)
	if err != nil {
		log.Panic(err)
	}
	snap, err := store.Snapshot()
	if err != nil {
		log.Panic(err)
	}
	for _, id := range snap.Proposals() {
		result, err := apply.Apply(ctx, store, apply.Request{ID: id, Signer: signer, Author: author})
		var coded interface{ ErrorCode() string }
		if errors.As(err, &coded) && coded.ErrorCode() == "approval-required" {
			continue
		} else if err != nil {
			log.Panicf("%s is %s: %v", id.Short(), result.Status, err)
		}
		fmt.Println(result.Status, result.Invalidated, "as", author)
	}
}
