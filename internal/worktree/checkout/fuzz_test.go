package checkout

import (
	"testing"

	"github.com/neutron/neutron/internal/record"
	"github.com/neutron/neutron/internal/record/recordtest"
)

var sample = Checkout{seed: record.Random(), Anchor: "0123456789012345678901234567890123456789"}.Encode()

func roundTrip(data []byte) ([]byte, error) {
	c, err := decode(data)
	return c.Encode(), err
}

func FuzzCheckout(f *testing.F) { recordtest.Fuzz(f, roundTrip, sample) }

func TestDamagedCheckoutIsRefused(t *testing.T) { recordtest.RefusesDamage(t, roundTrip, sample) }
