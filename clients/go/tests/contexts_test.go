package tests

import (
	"context"
	"errors"
	"testing"
	"time"

	"holdfast.invalid/holdfast"
)

type requestID struct{}

func TestAGrantKeepsTheCallersValuesButOutlivesItsContext(t *testing.T) {
	r := start(t)
	ctx, cancel := context.WithCancel(context.WithValue(r.ctx, requestID{}, 7))
	grant := must(r.locks.Lock(ctx, "k"))
	cancel()
	r.ok(grant.Renew(r.ctx, time.Minute))
	r.ok(grant.Context().Err())
	equal[any](r, grant.Context().Value(requestID{}), 7)

	r.ok(grant.Unlock())
	r.is(context.Cause(grant.Context()), holdfast.ErrUnlocked)
	r.is(grant.Renew(r.ctx, time.Minute), holdfast.ErrUnlocked)
	equal(r, r.held("k"), false)
}

func TestASecondUnlockLeavesTheNextHolderAlone(t *testing.T) {
	r := start(t)
	grant := must(r.locks.Lock(r.ctx, "k"))
	r.ok(grant.Unlock())
	r.occupy("k")
	r.ok(grant.Unlock())
	equal(r, r.held("k"), true)
}

func TestAWaitEndsWithItsContextsErrorAndCause(t *testing.T) {
	r := start(t)
	r.occupy("k")
	ctx, cancel := context.WithCancelCause(r.ctx)
	wait := inBackground(func() error { return failure(r.locks.Lock(ctx, "k")) })
	r.waitForStat("lock_waiters", 1)
	shutdown := errors.New("shutting down")
	cancel(shutdown)
	r.is(wait(), context.Canceled, shutdown)
	r.waitForStat("lock_waiters", 0)

	ctx, stop := context.WithTimeout(r.ctx, 50*time.Millisecond)
	defer stop()
	r.is(failure(r.locks.Lock(ctx, "k")), context.DeadlineExceeded)
	r.waitForStat("lock_waiters", 0)
}

func TestAContextThatHasEndedTakesNoLock(t *testing.T) {
	r := start(t)
	ctx, cancel := context.WithCancel(r.ctx)
	cancel()
	r.is(failure(r.locks.Lock(ctx, "k")), context.Canceled)
	r.is(failure(r.locks.TryLock(ctx, "k")), context.Canceled)
	r.ok(r.locks.Close())
	equal(r, r.stat("lock_grants"), 0)
}

func TestDoUnlocksAfterAnErrorAPanicAndACancellation(t *testing.T) {
	r := start(t)
	own := errors.New("the work failed")
	equal(r, r.locks.Do(r.ctx, "k", func(context.Context, *holdfast.Grant) error { return own }), own)
	equal(r, r.held("k"), false)

	func() {
		defer func() { equal[any](r, recover(), own) }()
		r.ok(r.locks.Do(r.ctx, "k", func(context.Context, *holdfast.Grant) error { panic(own) }))
	}()
	equal(r, r.held("k"), false)

	ctx, cancel := context.WithCancel(r.ctx)
	r.is(r.locks.Do(ctx, "k", func(ctx context.Context, _ *holdfast.Grant) error {
		cancel()
		<-ctx.Done()
		equal(r, r.held("k"), true)
		return ctx.Err()
	}), context.Canceled)
	equal(r, r.held("k"), false)
}

func TestDoStopsItsWorkAtALossAndReportsItEvenIfTheWorkDoesNot(t *testing.T) {
	r := start(t)
	r.is(r.locks.Do(r.ctx, "k", func(ctx context.Context, _ *holdfast.Grant) error {
		r.ok(r.rdb.Del(r.ctx, "k").Err())
		<-ctx.Done()
		r.is(context.Cause(ctx), holdfast.ErrLost)
		return nil
	}, holdfast.Lease(3*time.Second)), holdfast.ErrLost)
}

func TestAWatchEndsWithItsContext(t *testing.T) {
	r := start(t)
	ctx, cancel := context.WithCancel(r.ctx)
	watch := inBackground(func() (last error) {
		for _, last = range r.locks.Watch(ctx, "k") {
		}
		return last
	})
	r.waitForStat("lock_observers", 1)
	cancel()
	r.is(watch(), context.Canceled)
	r.waitForStat("lock_observers", 0)
}

func TestCloseEndsWaitsAndLeavesTheReleaseToTheHolder(t *testing.T) {
	r := start(t)
	grant := must(r.locks.Lock(r.ctx, "k"))
	holding := grant.Context()
	wait := inBackground(func() error { return failure(r.locks.Lock(r.ctx, "k")) })
	r.waitForStat("lock_waiters", 1)
	r.ok(r.locks.Close())

	r.is(wait(), holdfast.ErrClosed)
	<-holding.Done()
	r.is(context.Cause(holding), holdfast.ErrLost, holdfast.ErrClosed)
	r.is(failure(r.locks.TryLock(r.ctx, "j")), holdfast.ErrClosed)
	equal(r, r.stat("lock_waiters"), 0)
	equal(r, r.held("k"), true)
	r.is(grant.Unlock(), holdfast.ErrLost)
	equal(r, r.held("k"), false)
	r.waitForStat("connected_clients", 1)
	r.ok(r.locks.Close())
}
