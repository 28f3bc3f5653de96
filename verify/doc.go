// Package verify decides what counts: which policy is in force, whether an
// artifact has its approvals, and whether receipts explain a range of commits.
// It never writes to the repository, and needs no key.
//
// Start with [Range], which gives each commit a [Verdict]. [Staged] does the same
// for the index. Package refs has checked every signature by the time a record
// gets here; a [Policy] says whose signatures matter. [InForce] returns the one
// that a clone has reason to trust, and [Policy.Approvals] says whether an
// artifact may be applied under it.
//
// A range that fails comes back as a whole [Report] beside the error. An error
// without a report means that there is no answer, as in a shallow clone.
package verify

// To follow a commit through the code, read in this order:
//
//	range.go     the entry points, and the advice on failure
//	walk.go      the commits of a range, in order, and what each changes
//	commit.go    the judgment of one commit; merge.go and renames.go for merges
//	chain.go     the receipts that explain one change; carry.go if it was rebased
//	receipt.go   whether a receipt stands; approvals.go for its approvals
//	spent.go     whether it was used before; past.go for the base's history
//	attested.go  runs of commits that were approved as one; overlap.go
//	whole.go     no approved change lands only in part
//
// ledger.go, trail.go and ahead.go read and remember, and decide nothing.
