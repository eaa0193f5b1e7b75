package tests

import (
	"context"
	"testing"
	"time"

	"github.com/go-co-op/gocron/v2"

	"holdfast.invalid/holdfast"
	"holdfast.invalid/holdfast/cron"
	"holdfast.invalid/holdfast/redsync"
)

// tests/manual checks that docs/go.md has the same text as the scheduler's example.

func TestDoHoldsItsPermits(t *testing.T) {
	r := start(t)
	ctx, locks := r.ctx, r.locks
	train := func(ctx context.Context, token int64) error {
		r.is(failure(locks.TryLock(ctx, "gpus", holdfast.Permits(7, 8))), holdfast.ErrBusy)
		equal(r, must(r.rdb.Do(ctx, "LOCK.CHECK", "gpus", token).Int()) > 0, true)
		return nil
	}
	err := locks.Do(ctx, "gpus", func(ctx context.Context, grant *holdfast.Grant) error {
		return train(ctx, grant.Token())
	}, holdfast.Permits(2, 8), holdfast.Wait(10*time.Second))
	r.ok(err)
}

func TestAWatchGivesTheLeaderAndEndsAtClose(t *testing.T) {
	r := start(t)
	ctx, locks := r.ctx, r.locks
	r.occupy("leader")
	var seen string
	follow := func(owner string) { seen = owner; locks.Close() }
	r.is(func() error {
		for leader, err := range locks.Watch(ctx, "leader") {
			if err != nil {
				return err
			}
			follow(leader.Owner) // "" while nobody leads
		}
		return nil
	}(), holdfast.ErrClosed)
	equal(r, seen, "other")
}

func TestAMutexGivesItsToken(t *testing.T) {
	r := start(t)
	locks := r.locks
	r.ok(func() error {
		mutex := redsync.New(locks).NewMutex("invoice:42", redsync.WithExpiry(30*time.Second))
		if err := mutex.Lock(); err != nil {
			return err
		}
		defer mutex.Unlock()
		return r.rdb.Set(r.ctx, "written", mutex.Token(), 0).Err()
	}())
	equal(r, must(r.rdb.Get(r.ctx, "written").Int64()) > 0 && !r.held("invoice:42"), true)
}

func TestTheManualsSchedulers(t *testing.T) {
	r := start(t)
	locks := r.locks
	locker := cron.NewLocker[gocron.Lock](locks, "cron:", 30*time.Second)
	scheduler, err := gocron.NewScheduler(gocron.WithDistributedLocker(locker))
	r.runsUnder("cron:job", must(scheduler, err))

	elector := cron.NewElector(locks, "scheduler", holdfast.Ephemeral(5*time.Second))
	defer elector.Close()
	scheduler, err = gocron.NewScheduler(gocron.WithDistributedElector(elector))
	r.runsUnder("scheduler", must(scheduler, err))
}

func (r *rig) runsUnder(key string, scheduler gocron.Scheduler) {
	held := make(chan bool, 1)
	must(scheduler.NewJob(gocron.OneTimeJob(gocron.OneTimeJobStartImmediately()),
		gocron.NewTask(func() { held <- r.held(key) }), gocron.WithName("job")))
	scheduler.Start()
	equal(r, <-held, true)
	r.ok(scheduler.Shutdown())
}
