package parallel

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
)

func TestMapAnswersAsALoopWould(t *testing.T) {
	items := make([]int, 1000)
	for i := range items {
		items[i] = i
	}
	for _, firstBad := range []int{0, 1, 31, 32, 500, 999, 1000} {
		results, err := Map(t.Context(), items, func(i int) (int, error) {
			if i >= firstBad {
				return 0, fmt.Errorf("%d", i)
			}
			return i, nil
		})
		if !slices.Equal(results[:firstBad], items[:firstBad]) || firstBad < len(items) != (err != nil) || err != nil && err.Error() != fmt.Sprint(firstBad) {
			t.Errorf("failures from item %d give %v", firstBad, err)
		}
	}
}

func TestMapNeverPassesOffUnfinishedWork(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	if _, err := Map(ctx, make([]int, 1000), func(int) (int, error) { cancel(); return 0, nil }); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
