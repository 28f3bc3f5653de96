// Package artifact describes a proposed change: which paths it touches, the
// exact content of each before and after, and the tree it was made for.
//
// Start with [Manifest]. Its canonical encoding is what a reviewer's signature
// covers, and the BLAKE3 digest of that encoding is the artifact's [ID]. The
// package is pure: it runs no git and touches no disk.
//
// Errors from neutron's packages that have a documented code implement
//
//	interface{ ErrorCode() string }
package artifact
