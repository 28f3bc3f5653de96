package apply_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/neutron/neutron/apply"
	"github.com/neutron/neutron/internal/dev/testrepo/sample"
	"github.com/neutron/neutron/refs"
)

// An approval is good for one apply.
func ExampleApply() {
	project := sample.New()
	defer project.Remove()

	ctx := context.Background()
	store, err := refs.Open(ctx, project.Dir)
	if err != nil {
		log.Panic(err)
	}
	defer store.Close()
	request := apply.Request{ID: project.Proposal, Signer: project.Signer, Author: "Developer <developer@example.com>"}
	result, err := apply.Apply(ctx, store, request)
	fmt.Println(result.Status, result.Invalidated, err)

	result, err = apply.Apply(ctx, store, request)
	var coded interface{ ErrorCode() string }
	if errors.As(err, &coded) {
		fmt.Println(result.Status, coded.ErrorCode())
	}
	// Output:
	// applied [limits.conf] <nil>
	// untouched approval-consumed
}
