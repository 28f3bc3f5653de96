// Package checkout gives a working tree its identity.
package checkout

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/record"
	"github.com/neutron/neutron/internal/sys/disk/durable"
)

// FileName is the name of the checkout's record in its state directory.
const FileName = "checkout"

// StateDir returns the directory for what neutron keeps about one checkout.
func StateDir(repo *git.Repo) string { return filepath.Join(repo.Dir, "neutron") }

// LockFile returns the file that a transaction holds locked.
func LockFile(repo *git.Repo) string { return filepath.Join(StateDir(repo), "lock") }

// Checkout identifies one working tree at one path. The id's seed and the ledger anchor are stored in one
// file, so losing the anchor also loses the id, which voids the approvals that name it.
type Checkout struct {
	ID     artifact.CheckoutID // empty if the checkout has no record yet
	Anchor artifact.ObjectID   // the last ledger commit that it wrote
	seed   string
}

// New returns a fresh identity, which is not stored yet.
func New(repo *git.Repo) Checkout { return withID(repo, Checkout{seed: record.Random()}) }

func withID(repo *git.Repo, c Checkout) Checkout {
	root := cmp.Or(repo.Root, repo.Dir)
	c.ID = artifact.CheckoutID(record.Sum([]byte(c.seed + "\x00" + filepath.ToSlash(root))))
	return c
}

// Encode returns the content of the checkout's file.
func (c Checkout) Encode() []byte {
	w := record.NewWriter(FileName)
	record.Put(w, "seed", c.seed)
	record.Put(w, "ledger", c.Anchor)
	return w.Sealed()
}

func decode(data []byte) (Checkout, error) {
	r := record.NewReader(data, FileName)
	c := Checkout{
		seed:   record.Need(r, "seed", record.Nonce[string]),
		Anchor: record.Maybe(r, "ledger", record.Hex[artifact.ObjectID]),
	}
	return c, r.CloseSealed()
}

// Load returns the checkout's identity, or the zero Checkout if it has none.
func Load(repo *git.Repo) (Checkout, error) {
	path := filepath.Join(StateDir(repo), FileName)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Checkout{}, nil
	} else if err != nil {
		return Checkout{}, err
	}
	c, err := decode(data)
	if fault.Is(err, fault.UnsupportedRepository) {
		return Checkout{}, err
	} else if err != nil {
		return Checkout{}, fault.New(fault.StoreCorrupt, "%q is damaged: %w", path, err).
			Next("run 'neutron recover --new-checkout', which voids this checkout's approvals")
	}
	return withID(repo, c), nil
}

// Ensure is Load that makes the identity if there is none.
func Ensure(repo *git.Repo) (Checkout, error) {
	if c, err := Load(repo); err != nil || c.ID != "" {
		return c, err
	}
	err := durable.Create(filepath.Join(StateDir(repo), FileName), New(repo).Encode())
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return Checkout{}, err
	}
	return Load(repo)
}
