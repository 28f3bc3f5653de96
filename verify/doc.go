// Package verify decides what counts: which policy is in force, whether an
// artifact has its approvals, and whether receipts explain a range of commits.
// It never writes to the repository, and needs no key.
//
// Start with [Range], which gives each commit a [Verdict] and checks the tree that
// would land. [RangeStrict] suits a required check, [Push] a hook, and [Staged]
// the index. Package refs has checked every signature by the time a record
// gets here; a [Policy] says whose signatures matter. [InForce] returns the one
// that a clone has reason to trust, and [Policy.Approvals] says whether an
// artifact may be applied under it.
//
// A range that fails comes back as a whole [Report] beside the error. An error
// without a report means that there is no answer, as in a shallow clone.
package verify

// A range must pass two checks. To follow the landing check, which alone decides
// what may land, read in this order:
//
//	internal/landing   the checker
//	evidence.go        what it is told; receipt.go and approvals.go for whether a receipt stands
//	past.go            whether the base has spent a receipt; window.go, past_hidden.go, past_cleared.go
//	land.go            which trees are compared; push.go for a push
//	proof.go           the search for a proof, which is not trusted; proof_whole.go
//
// To follow the verdict on each commit:
//
//	range.go     the entry points; strict.go, and remedy.go for the advice on failure
//	walk.go      the commits of a range; root.go for a whole history
//	commit.go    the judgment of one commit; merge.go and merge_renames.go for merges
//	spent.go     whether a commit may use a receipt; overlap.go
//	attested.go  runs of commits that were approved as one; attested_copy.go
//	amend.go     the policy after a commit
//
// Both find receipts with explain.go, chain.go, carry.go, renames.go and footprint.go.
// ledger.go, trail.go and ahead.go read and remember, and decide nothing.
