package verify

import (
	"fmt"
	"slices"

	"golang.org/x/crypto/ssh"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/internal/signing"
	"github.com/neutron/neutron/refs"
)

// approver is what a requirement asks of an approval.
type approver struct {
	key     refs.Fingerprint
	touched bool
}

func approversOf(approvals []refs.Note) (approvers []approver) {
	for _, approval := range approvals {
		approvers = append(approvers, approver{approval.Key(), approval.Touched()})
	}
	return approvers
}

// MissingAfter describes each requirement for the paths that would still not be met
// if key signed beside the approvals that count now. It assumes that a security key
// is touched. It is for deciding whether to ask for a signature, and grants nothing.
func (p *Policy) MissingAfter(paths []artifact.Path, counted []refs.Note, key ssh.PublicKey) []string {
	approvers := approversOf(counted)
	if key != nil {
		approvers = append(approvers, approver{refs.FingerprintOf(key), signing.IsHardware(key)})
	}
	return p.missingFrom(paths, approvers)
}

// missing describes each requirement that the approvals do not meet.
func (p *Policy) missing(paths []artifact.Path, approvals []refs.Note) []string {
	return p.missingFrom(paths, approversOf(approvals))
}

func (p *Policy) missingFrom(paths []artifact.Path, approvers []approver) []string {
	var missing []string
	for _, need := range p.Requirements(paths) {
		lacking := slices.Clone(need.From)
		for _, by := range approvers {
			if owner, _ := p.Owner(by.key); by.touched || !need.Presence {
				lacking = slices.DeleteFunc(lacking, func(who Principal) bool { return who == owner })
			}
		}
		given := len(need.From) - len(lacking)
		if given >= need.Approvals {
			continue
		}
		text := safetext.Count(need.Approvals-given, "approval")
		if given > 0 {
			text = safetext.Count(need.Approvals-given, "more approval")
		}
		if need.Presence {
			text += " with a security key's touch"
		}
		if need.path != "" {
			text += " for " + need.path.String()
		}
		missing = append(missing, fmt.Sprintf("%s (from %s)", text, safetext.List(lacking)))
	}
	return missing
}
