package git

import (
	"iter"

	"github.com/go-git/go-git/v5/plumbing"
)

// Objects yields what the batch holds, for a Writer of another kind.
func (b *Batch) Objects() iter.Seq[plumbing.EncodedObject] {
	return func(yield func(plumbing.EncodedObject) bool) {
		for _, hash := range b.order {
			if !yield(b.objects.byHash[hash]) {
				return
			}
		}
	}
}
