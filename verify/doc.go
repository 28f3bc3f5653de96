// Package verify decides which policy is in force, whether an artifact has its
// approvals, and whether receipts explain a range of commits.
// It never writes to the repository, and needs no key.
//
// Start with [Range], which gives each commit a [Verdict] and checks the tree that
// would land. [RangeStrict] suits a required check, [Push] a hook, and [Staged]
// the index. Package refs has checked every signature by the time a record
// gets here; a [Policy] says whose signatures matter. [InForce] returns the one
// that a clone has reason to trust, and [Policy.Approvals] says whether an
// artifact may be applied under it.
//
// For a range that fails, the full [Report] is returned with the error. An error
// without a report means that there is no answer, as in a shallow clone.
package verify

// A range must pass two checks. The landing check alone decides what may land:
//
//	internal/landing   the checker
//	evidence.go        its inputs; receipt.go and approvals.go say whether a receipt is valid
//	base_history*.go   whether the base has spent a receipt; base_log.go lists the base's edits
//	land.go            which trees are compared; push.go for a push
//	proof.go           the search for a proof, which is not trusted
//
// The other check gives each commit a verdict:
//
//	range.go           the entry points; hint.go says what to do after a failure
//	walk.go            the commits of a range, or of a whole history
//	commit.go          the verdict on one commit; merge.go for a merge, policy_change.go for the policy
//	spent.go           whether a commit may still use a receipt
//	attested*.go       runs of commits that were approved together
//
// Both find receipts with explain.go, chain.go, carry.go, renames.go and pair_diff.go.
// store_reader.go and read_ahead.go only read and cache.
