package controllers

import (
	"context"
	"slices"
	"sort"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
)

// series is a run of like creations. A negative count takes objects away.
type series struct {
	write mirror.Write
	count int
	// ends says that each is a Pod that can end before the next is made, and transient that none stays.
	ends, transient bool
	// old is what they replace, if anything, and replaced how many of those have gone once some are done.
	old      *mirror.Write
	replaced func(done int) int
	// turns are the numbers done at which the use of a quota may turn from rising to falling.
	turns []int
}

// create returns how many the server admits, and its answer to the last that was tried. It counts
// them in the quotas, and stores none.
func (c Controllers) create(ctx context.Context, s series) (done int, answer *mirror.Answer, err error) {
	namespace := s.write.Object.GetNamespace()
	if !c.Mirror.HasQuota(namespace) {
		if answer, err = c.try(ctx, s.write); err != nil || answer.Err != nil {
			return min(s.count, 0), answer, err
		}
		return s.count, answer, nil
	}
	book, err := c.readLedger(ctx, namespace)
	if err != nil {
		return 0, nil, err
	}
	after, answer, err := c.forecast(ctx, book, s)
	if err != nil {
		return 0, nil, err
	}
	if done = min(s.count, 0); apierrors.IsAlreadyExists(answer.Err) {
		answer.Err = nil
	}
	if answer.Err == nil && s.count > 0 {
		if done, answer, err = c.fill(ctx, s, after); err != nil {
			return 0, nil, err
		}
	}
	if !s.transient {
		book = after(done)
	}
	return done, answer, c.writeLedger(ctx, book)
}

// forecast returns the ledger for each number that may be done, and the answer where no quota is in the way.
func (c Controllers) forecast(
	ctx context.Context, book ledger, s series,
) (after func(done int) ledger, answer *mirror.Answer, err error) {
	var each, old usage
	if each, answer, err = c.measure(ctx, book, s.write); s.ends {
		each = each.ended()
	}
	if err == nil && s.old != nil {
		old, _, err = c.measure(ctx, book, *s.old)
	}
	return func(done int) ledger {
		if s.old == nil {
			return book.plus(done, each)
		}
		return book.plus(-s.replaced(done), old).plus(done, each)
	}, answer, err
}

// fill finds the first creation that the quotas refuse. Between two turns their use only rises or only falls.
func (c Controllers) fill(
	ctx context.Context, s series, after func(done int) ledger,
) (done int, answer *mirror.Answer, err error) {
	isRefused := func(done int) bool {
		if err == nil {
			err = c.writeLedger(ctx, after(done))
		}
		if err == nil {
			answer, err = c.try(ctx, s.write)
		}
		return err != nil || answer.Err != nil
	}
	for _, turn := range slices.Sorted(slices.Values(append([]int{0, s.count - 1}, s.turns...))) {
		if turn < done || turn >= s.count {
			continue
		} else if !isRefused(turn) {
			done = turn + 1
			continue
		}
		first := done + sort.Search(turn-done, func(i int) bool { return isRefused(done + i) })
		isRefused(first)
		return first, answer, err
	}
	return done, answer, nil
}
